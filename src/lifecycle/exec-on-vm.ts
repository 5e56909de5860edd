import { Linux } from '../deploy/linux/linux.ts';
import type { Exec } from '../plan/changes.ts';
import type { VmOutcome } from '../progress/outcome.ts';
import { now } from '../support/time.ts';
import { loginTo } from './existing-login.ts';
import type { Services } from './services.ts';

/** Runs a command on one VM. A failure is its result, never an exception. */
export async function execOnVm(services: Services, { name, target, command }: Exec): Promise<VmOutcome> {
  const { progress } = services;
  const started = now();
  progress.emit({ type: 'step', vm: name, step: 'exec' });
  try {
    const { spec, request } = await loginTo(services, target);
    const connection = await services.logIn(request);
    const os = new Linux(connection, spec.settings, progress.signal, () => undefined);
    const { isCutShort, ...result } = await os.exec(command).finally(() => connection.close());
    if (isCutShort)
      progress.log('warning', 'its output is too long, so the result lacks the end of it', name);
    const ok = result.retcode === 0;
    if (ok) progress.emit({ type: 'done', vm: name, outcome: 'ran the command', seconds: now() - started });
    else progress.failure(name, `the command exited with status ${result.retcode}`, { step: 'exec' });
    return { result, ok };
  } catch (error) {
    const problem = progress.isInterrupt(error)
      ? 'interrupted'
      : `cannot run the command: ${progress.describe(error)}`;
    return progress.failure(name, problem, { step: 'exec' });
  }
}
