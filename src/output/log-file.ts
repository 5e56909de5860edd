import { mkdirSync, openSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';
import type { LogLevel } from '../driver/contract.ts';

/** A log of JSON lines. The file is not touched until there is something to write. */
export class LogFile {
  readonly path: string;
  #descriptor: number | undefined;

  constructor(path: string) {
    this.path = path;
  }

  write(level: LogLevel, message: string, vm: string | undefined): void {
    const record = {
      level: level === 'warning' ? 'warn' : level,
      time: new Date().toISOString(),
      pid: process.pid,
      vm,
      msg: message,
    };
    writeSync((this.#descriptor ??= this.#open()), `${JSON.stringify(record)}\n`);
  }

  #open(): number {
    mkdirSync(dirname(this.path), { recursive: true });
    return openSync(this.path, 'a', 0o640);
  }
}
