// `before_destroy` and `after_create`: the user's commands, on this machine.
import type { VmSpec } from '../../config/spec.ts';
import { CommandOutput } from '../../connect/command-output.ts';
import { withLastLines } from '../../connect/lines.ts';
import { describeCommand } from '../../deploy/guest-os.ts';
import { knownEndpoint } from '../../discover/existing-vms.ts';
import { ipsOf } from '../../driver/addresses.ts';
import type { Target } from '../../plan/targets.ts';
import { CloudError } from '../../support/errors.ts';
import { runProgram } from '../../support/program.ts';
import { quote } from '../../support/shell.ts';
import type { Services } from '../services.ts';

function variablesOf(target: Target, spec: VmSpec): Record<string, string> {
  const { provider, machine } = target;
  return {
    CLOUDCTL_NAME: machine.name,
    CLOUDCTL_ID: machine.id,
    CLOUDCTL_PROFILE: machine.mark?.profile ?? spec.profile,
    CLOUDCTL_PROVIDER: provider.alias,
    CLOUDCTL_MINION_ID: machine.mark ? (machine.mark.minionId ?? '') : spec.minion.id,
    CLOUDCTL_ADDRESS: knownEndpoint(target, spec)?.host ?? '',
    CLOUDCTL_PUBLIC_IPS: ipsOf(machine.addresses, 'public').join(' '),
    CLOUDCTL_PRIVATE_IPS: ipsOf(machine.addresses, 'private').join(' '),
  };
}

/** Runs the commands in order, until one fails. Each reaches sh by its input, because every user can read a process's arguments. */
export async function runHook(
  { config, progress }: Services,
  hook: 'before_destroy' | 'after_create',
  target: Target,
  spec: VmSpec,
): Promise<void> {
  const { hook_timeout: seconds, [hook]: commands } = spec.settings;
  const env = { ...config.env, ...variablesOf(target, spec) };
  for (const command of commands) {
    const subject = describeCommand(command);
    const { status, stdout } = await runProgram({
      words: ['/bin/sh'],
      input: `eval ${quote(command)} </dev/null 2>&1\n`,
      cwd: config.cwd,
      env,
      seconds,
      signal: progress.signal,
      late: () => `${subject} did not finish in ${seconds} s (hook_timeout)`,
    });
    const output = new CommandOutput(progress.scrub, undefined, (line) =>
      progress.emit({ type: 'output', vm: target.machine.name, line }),
    );
    for (const line of stdout.split('\n')) output.add(line);
    if (status !== 0)
      throw new CloudError(withLastLines(`${subject} exited with status ${status}`, output.lastLines));
  }
}
