// A lock on the host itself, since that is the one thing that runs on different machines have in common.
//
// Each run has a file of its own, which its shell knows as `$lock`. It holds the lock if it makes that file and then finds
// no other. The shell removes the file when the connection ends. While a command runs, the file names the shell's process;
// otherwise it has a count of the commands, which an idle run keeps rising. A run that shows neither sign of life is cut off.
// Its file is renamed, and its shell then refuses further commands.
import { randomBytes } from 'node:crypto';
import type { CommandResult } from '../../../driver/contract.ts';
import { CloudError } from '../../../support/errors.ts';
import { shortDigest } from '../../../support/fingerprint.ts';
import { now, sleep } from '../../../support/time.ts';
import type { LockOptions, RunOptions } from '../../connection.ts';
import { withLastLines } from '../../lines.ts';

const SILENT_SECONDS = 60;
const HEARTBEAT_SECONDS = 15;
const COMMAND_SECONDS = 60;

/**
 * It prints each other run's token, and `working` or else what its file says. A file of another user's counts for nothing.
 * After a reboot the process id may be another program's, so the file's name must be among its arguments.
 */
const TAKE = `: >>"$lock" || exit
is_its_shell() { grep -qs "$2" "/proc/$1/cmdline" || ps -ww -p "$1" -o args= | grep -q "$2"; }
for other in "\${lock%-*}"-*.lock; do
  [ "$other" != "$lock" ] && [ -O "$other" ] || continue
  rm -f -- "$lock"
  read -r state number <"$other"
  [ "$state" != busy ] || ! is_its_shell "$number" "\${other##*-}" || state=working
  echo rival "\${other##*-}" "$state" "$number"
done 2>/dev/null`;

function breakCode(token: string): string {
  return `mv -f -- "\${lock%-*}-${token}.lock" "\${lock%-*}-${token}.lock.lost" 2>/dev/null\n`;
}

/** A new name for a lock file. All that are for one instance begin alike. */
export function lockFileName(instance: string): string {
  const digest = shortDigest(instance);
  return `.cloudctl-${digest}-${randomBytes(8).toString('hex')}.lock`;
}

type Run = (code: string, options: RunOptions) => Promise<CommandResult>;

export class HostLock {
  readonly #run: Run;
  #heartbeat: NodeJS.Timeout | undefined;
  #lastCommand = -Infinity;
  #wasSilent = false;
  #isBusy = false;

  constructor(run: Run) {
    this.#run = run;
  }

  get isHeld(): boolean {
    const isHeard = this.#isBusy || now() - this.#lastCommand < SILENT_SECONDS;
    return this.#heartbeat !== undefined && !this.#wasSilent && isHeard;
  }

  /** Runs one command. The file shows that it runs, so only the time between commands is silence. */
  async around<T>(command: () => Promise<T>): Promise<T> {
    if (this.#heartbeat !== undefined && !this.isHeld) this.#wasSilent = true;
    this.#isBusy = true;
    try {
      return await command();
    } finally {
      this.#isBusy = false;
      this.#lastCommand = now();
    }
  }

  async take({ seconds, signal, onWait }: LockOptions): Promise<void> {
    const deadline = now() + seconds;
    const firstSeen = new Map<string, number>();
    let silent: string[] = [];
    for (;;) {
      const rivals = await this.#try(silent, signal);
      if (rivals.length === 0) break;
      if (firstSeen.size === 0) onWait();
      if (now() > deadline)
        throw new CloudError(`another run is working on it, and did not end in ${seconds} s (lock_timeout)`);
      for (const rival of rivals) if (!firstSeen.has(rival)) firstSeen.set(rival, now());
      silent = rivals
        .filter((rival) => !rival.includes(' working '))
        .filter((rival) => now() - (firstSeen.get(rival) ?? now()) > SILENT_SECONDS)
        .map((rival) => rival.slice(0, rival.indexOf('.')));
      // Two runs that saw each other have both stepped back, and must not come back together.
      await sleep(0.25 + Math.random(), signal);
    }
    // A connection that has ended is reported by the next real command.
    const beat = (): void => {
      if (!this.#isBusy) this.#run(':', { seconds: COMMAND_SECONDS }).catch(() => undefined);
    };
    this.#heartbeat = setInterval(beat, HEARTBEAT_SECONDS * 1000).unref();
  }

  stop(): void {
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
  }

  /** Resolves to a line about each other run. */
  async #try(silent: readonly string[], signal: AbortSignal): Promise<string[]> {
    const code = silent.map(breakCode).join('') + TAKE;
    const { status, lines } = await this.#run(code, { seconds: COMMAND_SECONDS, signal, verbatim: true });
    if (status !== 0) throw new CloudError(withLastLines('cannot make a lock file', lines));
    return lines.flatMap((line) => /^rival ([\da-f]+\.lock.*)/.exec(line)?.[1] ?? []);
  }
}
