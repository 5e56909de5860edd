// What the shell and the dialer need of an SSH client. `built-in/` is ssh2, and `system/` runs the ssh program.
import type { Readable, Writable } from 'node:stream';
import type { Terminal } from '../terminal.ts';
import type { Hop } from './hop.ts';

/** A command on a host, a connection that it forwards, or a proxy command on this machine. */
export interface Channel {
  readonly input: Writable;
  readonly output: Readable;
  readonly errors: Readable;
  /** Resolves to the exit status, if there is one, once all the output has been read. */
  readonly closed: Promise<number | undefined>;
  close(): void;
}

/** One logged-in SSH connection. */
export interface SshClient {
  /** For the log. */
  readonly name: string;
  /** The server's, as a mark holds it. */
  readonly hostKey: string;
  readonly isOpen: boolean;
  /** Resolves when the connection ends, for whatever reason. */
  readonly closed: Promise<void>;
  /** The error for work that the end of the connection cut short. */
  lost(): Error;
  /** Starts a command in the login shell. A server that has no terminal to give runs it without. */
  exec(command: string, options: { tty: boolean }): Promise<Channel>;
  /** Runs the login shell, with a terminal if the input is one. Resolves to its exit status, if it has given one. */
  shell(terminal: Terminal, signal: AbortSignal): Promise<number | undefined>;
  forward(to: Hop): Promise<Channel>;
  close(): void;
}

/** Both clients give a command this terminal, and turn its echo off. */
export const TERMINAL = { term: 'dumb', cols: 200, rows: 50 } as const;

/** A connection is given up once so many probes, so many seconds apart, have had no answer. */
export const KEEPALIVE = { seconds: 15, count: 4 } as const;
