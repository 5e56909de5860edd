import { fstatSync, writeSync } from 'node:fs';
import type { OutputStream } from '../output/terminal.ts';

const DESCRIPTORS = { stdout: 1, stderr: 2 } as const;
/** What even the smallest pipe holds, so that writing it need not wait for the reader. */
const DIRECT_BYTES = 4096;

/** The process's stdout or stderr. Node's own stream is slow to set up, so the first few lines go round it. */
export class StandardStream implements OutputStream {
  readonly #name: keyof typeof DESCRIPTORS;
  readonly #mayBeTerminal: boolean;
  #opened: NodeJS.WriteStream | undefined;
  #room = DIRECT_BYTES;
  #lastWrite: Promise<void> = Promise.resolve();
  #failure: unknown;

  constructor(name: keyof typeof DESCRIPTORS) {
    this.#name = name;
    this.#mayBeTerminal = fstatSync(DESCRIPTORS[name]).isCharacterDevice();
  }

  get isTTY(): boolean {
    return this.#mayBeTerminal && this.#stream.isTTY;
  }

  get columns(): number {
    return this.#stream.columns;
  }

  get rows(): number {
    return this.#stream.rows;
  }

  get writableLength(): number {
    return this.#opened?.writableLength ?? 0;
  }

  write(text: string): void {
    const isDirect = !this.#opened && !this.#mayBeTerminal && (this.#room -= Buffer.byteLength(text)) >= 0;
    const rest = isDirect ? this.#writeDirectly(Buffer.from(text)) : text;
    if (rest.length === 0) return;
    this.#lastWrite = new Promise((resolve) =>
      this.#stream.write(rest, (error) => resolve(void (this.#failure ??= error))),
    );
  }

  /** Waits for all that was written, and resolves to the first error, if there was one. */
  async finished(): Promise<unknown> {
    await this.#lastWrite;
    return this.#failure;
  }

  /** Returns what is left for the stream, which waits for a full pipe and reports any other failure. */
  #writeDirectly(bytes: Buffer): Buffer {
    try {
      return bytes.subarray(writeSync(DESCRIPTORS[this.#name], bytes));
    } catch {
      return bytes;
    }
  }

  get #stream(): NodeJS.WriteStream {
    // A reader that has gone away, such as `head`, is no reason to abandon VMs half way.
    return (this.#opened ??= process[this.#name].on('error', () => undefined));
  }
}
