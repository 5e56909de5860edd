// `--exec`
import { blockedNames, type Exec } from '../plan/changes.ts';
import { toPublicPlan } from '../plan/public-plan.ts';
import { lookUp, requireAnswers, unmatched, type Scope } from './look-up.ts';
import { resultByName, type PreparedPlan } from './prepared-plan.ts';
import type { Run } from './run.ts';

export async function planExec(run: Run, command: string, scope: Scope): Promise<PreparedPlan> {
  run.config.redactor.addWithin(command, 'command');
  const lookedUp = await lookUp(run, scope, { changes: () => true });
  requireAnswers(lookedUp, scope);
  const absent = lookedUp.absent.map(({ name }) => [name, `${name} does not exist`] as const);
  const changes = [
    ...lookedUp.found.map((target): Exec => ({
      kind: 'exec',
      name: target.machine.name,
      after: [],
      target,
      command,
    })),
    ...blockedNames(new Map([...absent, ...unmatched(lookedUp, scope)])),
  ];
  const plan = toPublicPlan(
    changes.map((change) =>
      change.kind === 'exec' ? { ...change, command: run.progress.scrub(command) } : change,
    ),
  );
  return { changes, plan, proposal: { kind: 'exec', plan }, resultOf: resultByName };
}
