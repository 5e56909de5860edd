import type { KeyRemoval } from '../master/key-removal.ts';
import type { Destroy, Leftovers } from '../plan/changes.ts';
import { describeLeftovers } from '../plan/public-plan.ts';
import type { VmOutcome } from '../progress/outcome.ts';
import { now } from '../support/time.ts';
import { runDestroy } from './run-destroy.ts';
import type { Services } from './services.ts';
import { DESTROY, DESTROY_MASTER } from './steps.ts';

/** Removes what a run that was cut short has left of a VM. A failure is its result, never an exception. */
export async function removeLeftovers(
  { providers, progress, hostKeys }: Services,
  name: string,
  leftovers: Leftovers,
  removal: KeyRemoval,
): Promise<VmOutcome> {
  const { provider, parts, notes } = leftovers;
  const problems: string[] = [];
  const onLeftover = (what: string, cause: unknown): void =>
    void problems.push(`Left behind: ${what} (${progress.describe(cause)})`);
  progress.emit({ type: 'step', vm: name, step: 'destroy' });
  try {
    await removal.removeLeftoverKeys(leftovers);
    if (parts.length > 0)
      await providers.cloud(provider).removeParts?.(parts, { ...progress.context(name), onLeftover });
    for (const instance of notes) hostKeys.forget(instance);
    if (problems.length === 0) await removal.dropNotesOf(leftovers);
  } catch (error) {
    problems.push(progress.describe(error));
  }
  if (problems.length > 0)
    return progress.failure(name, ['tidying up after an earlier run failed', ...problems].join('\n'));
  return { result: { Removed: describeLeftovers(leftovers) }, ok: true };
}

/** Destroys one VM, and removes its key. A failure is its result, never an exception. */
export async function destroyVm(
  services: Services,
  change: Destroy,
  removal: KeyRemoval,
): Promise<VmOutcome> {
  const { progress } = services;
  const { name } = change;
  const started = now();
  const ending = await runDestroy(change.keyGoesFirst ? DESTROY_MASTER : DESTROY, services, change, removal);
  if ('problem' in ending) return progress.failure(name, ending.problem);
  const tidied = change.leftovers && (await removeLeftovers(services, name, change.leftovers, removal));
  if (tidied?.ok === false) return tidied;
  progress.emit({ type: 'done', vm: name, outcome: 'destroyed', seconds: now() - started });
  return { result: ending.result, ok: true };
}
