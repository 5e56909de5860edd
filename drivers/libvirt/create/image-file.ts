// What `image` names, and what a file of an image holds.
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { fileProblem, localPath, SettingError, type BasePaths } from 'cloudctl/driver';
import type { VmSettings } from '../settings.ts';

export type ImageSource =
  | { readonly kind: 'volume'; readonly name: string }
  | { readonly kind: 'file'; readonly path: string }
  | { readonly kind: 'url'; readonly url: URL; readonly checksum: string };

export interface ImageFile {
  readonly format: 'qcow2' | 'raw';
  /** The bytes that a guest sees, and those of the file. */
  readonly capacity: number;
  readonly fileSize: number;
}

const URL_START = /^[a-z][\w+.-]*:\/\//i;
const QCOW2_MAGIC = 'QFI\xfb';
const EXTERNAL_DATA_FILE = 4n;
const BOOT_SIGNATURE = 0x55aa;

/** A URL's login and query are left out, since either can be a secret. */
export function shownImage(image: string): string {
  const url = URL_START.test(image) ? URL.parse(image) : null;
  return url ? url.origin + url.pathname : image;
}

export function sourceOf(
  { image = '', image_checksum: checksum }: Partial<VmSettings>,
  paths: BasePaths,
): ImageSource {
  if (URL_START.test(image)) {
    const url = /^https?:/i.test(image) ? URL.parse(image) : null;
    if (!url) throw new SettingError('image', "a URL in 'image' must be a valid one, of https or http");
    if (checksum === undefined)
      throw new SettingError('image', "an image from a URL needs 'image_checksum', its SHA-256 or SHA-512");
    return { kind: 'url', url, checksum };
  }
  if (image.includes('/')) return { kind: 'file', path: localPath(image, paths) };
  if (checksum !== undefined)
    throw new SettingError(
      'image_checksum',
      `'image_checksum' is for a file or a URL, and '${image}' is the name of a volume`,
    );
  return { kind: 'volume', name: image };
}

/** An image that names other files is refused: the guest would read whatever the hypervisor has under those names. */
export function inspectImage(descriptor: number, shown: string): ImageFile {
  const header = Buffer.alloc(512);
  readSync(descriptor, header, 0, header.length, 0);
  const fileSize = fstatSync(descriptor).size;
  if (header.toString('latin1', 0, 4) !== QCOW2_MAGIC) {
    if (header.readUInt16BE(510) === BOOT_SIGNATURE) return { format: 'raw', capacity: fileSize, fileSize };
    throw new SettingError(
      'image',
      `${shown} is neither a qcow2 image nor a raw one that can boot; if it is compressed, unpack it`,
    );
  }
  const hasDataFile = header.readUInt32BE(4) >= 3 && (header.readBigUInt64BE(72) & EXTERNAL_DATA_FILE) !== 0n;
  if (header.readBigUInt64BE(8) !== 0n || hasDataFile)
    throw new SettingError(
      'image',
      `${shown} depends on another file; make it whole with 'qemu-img convert'`,
    );
  return { format: 'qcow2', capacity: Number(header.readBigUInt64BE(24)), fileSize };
}

export function readImageFile(path: string): ImageFile {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, 'r');
    return inspectImage(descriptor, path);
  } catch (error) {
    throw error instanceof SettingError
      ? error
      : new SettingError('image', `cannot read ${path}: ${fileProblem(error)}`);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
