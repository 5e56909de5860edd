import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type * as z from 'zod';
import { CloudError, fileProblem } from './errors.ts';
import { unlessMissing, writeAtomically } from './files.ts';

/** A directory of small JSON files, one for each key, so that two runs never write the same file by accident. */
export class RecordStore<T extends object> {
  readonly #directory: string;
  readonly #version: number;
  readonly #shape: z.ZodType<T>;

  constructor(directory: string, version: number, shape: z.ZodType<T>) {
    this.#directory = directory;
    this.#version = version;
    this.#shape = shape;
  }

  get(key: string): T | undefined {
    return this.#read(this.#pathOf(key));
  }

  all(): T[] {
    const directory = this.#directory;
    const names = attempt('read', directory, () => unlessMissing(() => readdirSync(directory))) ?? [];
    return names
      .filter((name) => name.endsWith('.json'))
      .toSorted()
      .flatMap((name) => this.#read(join(directory, name)) ?? []);
  }

  put(key: string, record: T): void {
    const path = this.#pathOf(key);
    const text = `${JSON.stringify({ version: this.#version, ...record }, null, 2)}\n`;
    attempt('write', path, () => writeAtomically(path, text, { replace: true }));
  }

  delete(key: string): void {
    const path = this.#pathOf(key);
    attempt('remove', path, () => rmSync(path, { force: true }));
  }

  #pathOf(key: string): string {
    const escaped = encodeURIComponent(key);
    const name = escaped.length > 200 ? createHash('sha256').update(key).digest('hex') : escaped;
    return join(this.#directory, `${name}.json`);
  }

  #read(path: string): T | undefined {
    return attempt('read', path, () => {
      const text = unlessMissing(() => readFileSync(path, 'utf8'));
      if (text === undefined) return undefined;
      const stored = parseJson(text);
      const version = typeof stored === 'object' && stored !== null && 'version' in stored && stored.version;
      if (typeof version === 'number' && version > this.#version) {
        throw new CloudError(`it has format version ${version}, from a newer cloudctl`);
      }
      const record = this.#shape.safeParse(stored);
      if (version !== this.#version || !record.success) throw new CloudError('it is damaged');
      return record.data;
    });
  }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function attempt<T>(verb: string, path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new CloudError(`cannot ${verb} ${path}: ${fileProblem(error)}`, { cause: error });
  }
}
