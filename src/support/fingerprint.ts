import { createHash } from 'node:crypto';

/** Names a PEM public key, whatever its line ends. It is what `Mark.keys` holds. */
export function keyFingerprint(pem: string): string {
  return createHash('sha256')
    .update(pem.replace(/-----.*?-----|\s/g, ''))
    .digest('hex');
}

/** Stands for a text in a mark, a record or a file's name. Several stored formats depend on how it is made. */
export function shortDigest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}
