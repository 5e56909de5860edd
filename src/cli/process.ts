// The entry point: ties the CLI to this process's arguments, streams and signals.
import { setMaxListeners } from 'node:events';
import { homedir } from 'node:os';
import { builtInDrivers } from '../api/drivers.ts';
import { localUsername } from '../api/username.ts';
import { codeOf, messageOf } from '../support/errors.ts';
import { EXIT } from './host.ts';
import { main } from './main.ts';

/** npm and sudo pass on a Ctrl-C that the terminal has delivered already. Nobody presses twice this fast. */
const DUPLICATE_SIGNAL_MS = 50;

const { stdout, stderr } = process;
const interrupt = new AbortController();
// Every VM in flight listens to it.
setMaxListeners(0, interrupt.signal);
let interruptedAt: number | undefined;
let broken = false;
let stdoutError: Error | undefined;

// A reader that has gone away, such as `head`, or a full disk, is no reason to abandon VMs half way.
stdout.on('error', (error) => (stdoutError ??= error));
stderr.on('error', () => undefined);

function flush(stream: NodeJS.WriteStream): Promise<unknown> {
  return new Promise((resolve) => stream.write('', resolve));
}

async function leaveAtOnce(): Promise<void> {
  if (!(await import('../salt/key-pair.ts')).isGenerating()) process.exit(EXIT.interrupted);
  // `process.exit` would wait for the keys that are being made. Dying of the signal does not, and a shell reports the same 130.
  process.removeAllListeners('SIGINT').kill(process.pid, 'SIGINT');
}

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(signal, () => {
    interruptedAt ??= performance.now();
    if (performance.now() - interruptedAt > DUPLICATE_SIGNAL_MS) void leaveAtOnce();
    else interrupt.abort(new Error('interrupted'));
  });
}

// Dying here would leave keys accepted for hosts that never got them, so a bug winds down as an interrupt does.
process.on('uncaughtException', (error) => {
  stderr.write(`cloudctl: internal error: ${error.stack ?? messageOf(error)}\n`);
  if (broken) process.exit(EXIT.failed);
  broken = true;
  interrupt.abort(new Error('stopped by an internal error'));
});

// This is the exit code if the process ends before `main` does.
process.exitCode = EXIT.failed;

async function run(): Promise<void> {
  const code = await main({
    argv: process.argv.slice(2),
    env: process.env,
    cwd: process.cwd(),
    home: homedir(),
    username: localUsername(),
    stdin: () => process.stdin,
    terminal: () => ({
      input: process.stdin,
      output: stdout,
      errors: stderr,
      kind: process.env['TERM'] ?? 'dumb',
    }),
    stdout,
    stderr,
    signal: interrupt.signal,
    drivers: builtInDrivers,
  });

  await flush(stdout);
  const resultLost = stdoutError !== undefined && codeOf(stdoutError) !== 'EPIPE';
  if (resultLost) stderr.write(`cloudctl: cannot write the result: ${messageOf(stdoutError)}\n`);
  await flush(stderr);
  // Leave now: a socket to a silent host, or a key nobody needs any more, could hold the process for long.
  process.exit(broken || (resultLost && code === EXIT.done) ? EXIT.failed : code);
}

void run();
