// Puts an image from a file or a URL into a pool, once.
//
// Its volume is named after its checksum and its size, and grows as it is written. So a volume that is shorter than its
// name says is unfinished, and any run can finish it: two that do so at once write the same bytes.
import { createHash, randomUUID } from 'node:crypto';
import { mkdir, open, rm, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { CloudError, Memo, messageOf, type CreateContext } from 'cloudctl/driver';
import { download, Http } from 'cloudctl/driver/http';
import type { Hypervisor } from '../hypervisor.ts';
import { ignoring } from '../rpc/daemon.ts';
import type { VmSettings } from '../settings.ts';
import { pathOf, type Pool, type Volume } from '../storage.ts';
import { inspectImage, shownImage, sourceOf } from './image-file.ts';

export type Image = Pick<Volume, 'path' | 'format' | 'capacity'>;

export type UploadContext = Omit<CreateContext, 'onUndo'>;

const CHUNK_BYTES = 2 ** 17;
const DOWNLOAD_SECONDS = 2 * 3600;
const UPLOADED = /^cloudctl-image-([\da-f]{32})-(\d+)\.img$/;

export function isUnfinishedUpload({ name, fileSize }: Volume): boolean {
  const size = UPLOADED.exec(name)?.[2];
  return size !== undefined && Number(size) !== fileSize;
}

async function* chunksOf(
  file: FileHandle,
  what: string,
  { signal, onProgress }: UploadContext,
): AsyncGenerator<Buffer> {
  const { size } = await file.stat();
  let [done, told] = [0, -1];
  for await (const chunk of file.createReadStream({
    start: 0,
    autoClose: false,
    highWaterMark: CHUNK_BYTES,
  })) {
    signal.throwIfAborted();
    const bytes: Buffer = chunk;
    yield bytes;
    done += bytes.length;
    const percent = Math.floor((10 * done) / size) * 10;
    if (percent > told) onProgress(what, (told = percent));
  }
}

/** It throws if the file does not have the expected one. */
async function checksumOf(
  file: FileHandle,
  expected: string | undefined,
  shown: string,
  context: UploadContext,
): Promise<string> {
  const hash = createHash(expected?.length === 128 ? 'sha512' : 'sha256');
  for await (const chunk of chunksOf(file, 'checking the image', context)) hash.update(chunk);
  const checksum = hash.digest('hex');
  if (expected === undefined || checksum === expected) return checksum;
  throw new CloudError(`${shown} has the checksum ${checksum}, but image_checksum says ${expected}`);
}

export class Images {
  readonly #hypervisor: Hypervisor;
  readonly #uploads = new Memo<string, Image>();

  constructor(hypervisor: Hypervisor) {
    this.#hypervisor = hypervisor;
  }

  /** For an `image` that is a file or a URL. All the VMs of a run share one upload. */
  upload(settings: Partial<VmSettings>, pool: Pool, context: UploadContext): Promise<Image> {
    const { image = '', image_checksum: expected } = settings;
    return this.#uploads.get(JSON.stringify([image, expected, pool.name]), async () => {
      const source = sourceOf(settings, this.#hypervisor.provider);
      const known = source.kind === 'url' && (await this.#uploaded(source.checksum, pool, context.signal));
      if (known) return known;
      const file =
        source.kind === 'file' ? await open(source.path) : await this.#download(new URL(image), context);
      try {
        const checksum = await checksumOf(file, expected, shownImage(image), context);
        return (
          (await this.#uploaded(checksum, pool, context.signal)) ??
          (await this.#write(file, checksum, shownImage(image), pool, context))
        );
      } finally {
        await file.close();
      }
    });
  }

  async #uploaded(checksum: string, pool: Pool, signal: AbortSignal): Promise<Image | undefined> {
    const named = await this.#hypervisor.storage.volumes(
      signal,
      (name) => UPLOADED.exec(name)?.[1] === checksum.slice(0, 32),
    );
    return named.find((one) => one.pool === pool.name && !isUnfinishedUpload(one));
  }

  async #write(
    file: FileHandle,
    checksum: string,
    shown: string,
    pool: Pool,
    context: UploadContext,
  ): Promise<Image> {
    const { storage, daemon } = this.#hypervisor;
    const { format, capacity, fileSize } = inspectImage(file.fd, shown);
    const name = `cloudctl-image-${checksum.slice(0, 32)}-${fileSize}.img`;
    const path = pathOf({ pool, name });
    await storage
      .create({ pool, name, format: 'raw', capacity: 0 }, context.signal)
      .catch(ignoring('volumeExists'));
    await daemon.upload(
      [pool.name, name, path],
      chunksOf(file, 'uploading the image', context),
      context.signal,
    );
    context.log('info', `${shown} is now the volume ${name} of the pool ${pool.name}`);
    return { path, format, capacity };
  }

  /** The file has no name, so nothing is left of it however the run ends. */
  async #download(url: URL, { signal, log }: UploadContext): Promise<FileHandle> {
    const { directories, env } = this.#hypervisor.provider;
    const path = join(directories.cache, `image-${randomUUID()}`);
    await mkdir(directories.cache, { recursive: true, mode: 0o700 });
    const file = await open(path, 'wx+', 0o600);
    await rm(path);
    const trustAdvice = 'SSL_CERT_FILE can name its authority';
    const http = new Http({ trust: {}, env, seconds: DOWNLOAD_SECONDS, trustAdvice });
    try {
      log('warning', `downloading ${shownImage(url.href)}, once for this pool`);
      await download(http, { url, saveTo: file }, signal);
      return file;
    } catch (error) {
      await file.close();
      signal.throwIfAborted();
      throw new CloudError(`cannot download ${shownImage(url.href)}: ${messageOf(error)}`);
    } finally {
      http.close();
    }
  }
}
