import type { Readable } from 'node:stream';
import type { DriverCatalog } from '../config/config.ts';
import type { Terminal } from '../connect/terminal.ts';
import type { OutputStream } from '../output/terminal.ts';

/** All that the CLI takes from the process it runs in. */
export interface Host {
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly cwd: string;
  readonly home: string;
  readonly username: string;
  /** Opened only if there is a question to ask. */
  readonly stdin: () => Readable & { readonly isTTY?: boolean };
  /** For `--ssh`, which hands all three streams over. */
  readonly terminal: () => Terminal;
  readonly stdout: OutputStream;
  readonly stderr: OutputStream;
  /** Aborts on the first interrupt. */
  readonly signal: AbortSignal;
  readonly drivers: DriverCatalog;
}

export const EXIT = { done: 0, failed: 1, pending: 2, usage: 64, interrupted: 130 } as const;
