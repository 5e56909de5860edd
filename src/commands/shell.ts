// `--ssh`
import type { Terminal } from '../connect/terminal.ts';
import { loginTo } from '../lifecycle/existing-login.ts';
import { CloudError } from '../support/errors.ts';
import { lookUp, requireAnswers, unmatched, type Scope } from './look-up.ts';
import type { Run } from './run.ts';

/** Opens the login user's shell on one VM. Resolves to its exit status. */
export async function openShell(run: Run, scope: Scope, terminal: Terminal): Promise<number> {
  const lookedUp = await lookUp(run, scope, { changes: () => true });
  requireAnswers(lookedUp, scope);
  const [target] = lookedUp.found;
  const [problem = `${scope.names[0]} does not exist`] = unmatched(lookedUp, scope).values();
  if (!target) throw new CloudError(problem);
  try {
    const { request } = await loginTo(run, target);
    return await (await run.logins()).shell(request, terminal);
  } catch (error) {
    throw new CloudError(`${target.machine.name}: ${run.progress.describe(error)}`, { cause: error });
  }
}
