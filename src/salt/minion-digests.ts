// Digests of what a minion was given, for its VM's mark. How they are made is a stored format.
import { createHmac } from 'node:crypto';
import { compareText, entriesOf, Float, isList, isMapping, Secret, type Data } from '../support/data.ts';
import type { MinionConfig } from './minion-config.ts';

export type Digests = Readonly<Record<'minion.master' | 'minion' | 'grains', string>>;

/** These have a digest of their own, or stand in the mark as they are. */
const APART = new Set<unknown>(['master', 'grains', 'id', 'append_domain']);

/** The same for values that differ only in the order of their keys. */
export function canonical(data: Data): string {
  if (isList(data)) return `[${data.map(canonical).join()}]`;
  if (isMapping(data)) {
    const entries = entriesOf(data).map(([key, value]) => `${canonical(key)}:${canonical(value)}`);
    return `{${entries.toSorted(compareText).join()}}`;
  }
  if (data instanceof Float) return String(data.value);
  if (data instanceof Secret) return JSON.stringify(data.reveal());
  return typeof data === 'string' ? JSON.stringify(data) : String(data);
}

/**
 * The values may be secrets, and a plain hash would let whoever reads the mark test guesses at them. So the digests are
 * keyed with the minion's public key, which only its host and its master have.
 */
export function digestsOf({ config, grains }: MinionConfig, publicKey: string): Digests {
  // HMAC hashes a long key first. Without the prefix that would give the key's fingerprint, which the mark shows.
  const key = `cloudctl digest ${publicKey.replace(/-----.*?-----|\s/g, '')}`;
  const digest = (data: Data): string =>
    createHmac('sha256', key).update(canonical(data)).digest('hex').slice(0, 16);
  return {
    'minion.master': digest(config.get('master') ?? null),
    minion: digest(new Map([...config].filter(([name]) => !APART.has(name)))),
    grains: digest([grains, config.get('grains') ?? null]),
  };
}
