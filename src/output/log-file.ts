import { mkdirSync, openSync, writeSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import type { Logger, pino } from 'pino';
import type { LogLevel } from '../driver/contract.ts';

const PINO_LEVELS = { debug: 'debug', info: 'info', warning: 'warn', error: 'error' } as const;

/** A log of JSON lines. Neither the file nor the logger is touched until there is something to write. */
export class LogFile {
  readonly path: string;
  #logger: Logger | undefined;

  constructor(path: string) {
    this.path = path;
  }

  write(level: LogLevel, message: string, vm: string | undefined): void {
    this.#logger ??= this.#open();
    this.#logger[PINO_LEVELS[level]]({ vm }, message);
  }

  #open(): Logger {
    mkdirSync(dirname(this.path), { recursive: true });
    const descriptor = openSync(this.path, 'a', 0o640);
    const library: { pino: typeof pino } = createRequire(import.meta.url)('pino');
    return library.pino(
      {
        level: 'debug',
        base: { pid: process.pid },
        timestamp: library.pino.stdTimeFunctions.isoTime,
        formatters: { level: (level) => ({ level }) },
      },
      { write: (line: string) => void writeSync(descriptor, line) },
    );
  }
}
