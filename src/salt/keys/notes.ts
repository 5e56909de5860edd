import { messageOf } from '../../support/errors.ts';
import type { RecordFormat } from '../../support/record-format.ts';
import type { KeyDirectory } from './backend.ts';

/** A folder of records beside a master's keys, for what must outlast both a VM and the machine that ran cloudctl. */
export class Notes<T extends object> {
  readonly #directory: KeyDirectory;
  readonly #folder: string;
  readonly #format: RecordFormat<T>;
  readonly #keyOf: (note: T) => string;

  constructor(directory: KeyDirectory, folder: string, format: RecordFormat<T>, keyOf: (note: T) => string) {
    this.#directory = directory;
    this.#folder = folder;
    this.#format = format;
    this.#keyOf = keyOf;
  }

  /** `warn` is told of each that cannot be read. */
  async readAll(warn: (message: string) => void): Promise<T[]> {
    const notes: T[] = [];
    for (const [file, text] of await this.#directory.readFolder(this.#folder)) {
      try {
        if (text instanceof Error) throw text;
        if (this.#format.keyOf(file) !== undefined) notes.push(this.#format.parse(text));
      } catch (error) {
        warn(`cannot read ${this.#directory.placeOf(`${this.#folder}/${file}`)}: ${messageOf(error)}`);
      }
    }
    return notes;
  }

  async write(note: T): Promise<void> {
    await this.#directory.write(this.#pathOf(this.#keyOf(note)), this.#format.textOf(note), true);
  }

  remove(key: string): Promise<void> {
    return this.#directory.remove(this.#pathOf(key));
  }

  #pathOf(key: string): string {
    return `${this.#folder}/${this.#format.fileOf(key)}`;
  }
}
