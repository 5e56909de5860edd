import { nameProblem } from '../config/identity.ts';
import { dependantsOf } from '../config/requires.ts';
import type { VmSpec } from '../config/spec.ts';
import { now } from '../driver/time.ts';
import { instanceOf } from '../plan/sightings.ts';
import { keysOfSurvivors, type Target } from '../plan/targets.ts';
import { complete } from './fleet.ts';
import { Guests, specOf } from './guests.ts';
import { lookUp, NARROWING_ADVICE, reportUnmatched, type LookedUp, type Scope } from './look-up.ts';
import { ByProvider, NOT_STARTED, type Outcome, type VmOutcome } from './outcome.ts';
import type { Run } from './run.ts';
import { runSchedule } from './runner.ts';

function hasKey(run: Run, id: string | undefined): id is string {
  return id !== undefined && nameProblem(id) === undefined && run.keys.isAccepted(id);
}

/** The minion ids that other machines may be using, or `all` to remove no key. */
export type KeysToSpare = ReadonlySet<string> | 'all';

function removeKey(run: Run, { machine }: Target, spec: VmSpec, spared: KeysToSpare): void {
  // The mark says what its id was; today's configuration only guesses.
  const id = machine.mark ? machine.mark.minionId : spec.minion.id;
  if (!hasKey(run, id)) return;
  const isItsOwn = machine.mark?.keys?.includes(run.keys.fingerprintOf(id) ?? '');
  if (spared !== 'all' && (isItsOwn ?? !spared.has(id))) {
    run.keys.remove(id);
    return;
  }
  const doubt = isItsOwn === false ? ', being another than the one it was given' : '';
  run.log('warning', `its key stays accepted${doubt}: ${run.keys.pathOf(id)}`, machine.name);
}

/** Destroys one VM, and then removes its key. A failure is its result, never an exception. */
export async function destroyVm(run: Run, target: Target, spared: KeysToSpare): Promise<VmOutcome> {
  const { provider, machine } = target;
  const [vm, started, spec] = [machine.name, now(), specOf(run, target)];
  const guests = new Guests(run, spec, target, new Map());
  let stage = 'destroy failed';
  try {
    run.options.emit({ type: 'step', vm, step: 'destroy' });
    const leftovers: string[] = [];
    const onLeftover = (what: string, cause: unknown): void =>
      void leftovers.push(`Left behind: ${what} (${run.describe(cause)})`);
    const result = await run.fleet.cloud(provider).destroy(machine, {
      ...guests.context,
      settings: spec.driverSettings,
      fromMap: target.spec !== undefined,
      onLeftover,
    });
    stage = 'the VM is destroyed, but tidying up after it failed';
    removeKey(run, target, spec, spared);
    run.hostKeys.forget(instanceOf(provider, machine.id));
    if (leftovers.length > 0) return run.failure(vm, [stage, ...leftovers].join('\n'));
    run.options.emit({ type: 'done', vm, outcome: 'destroyed', seconds: now() - started });
    return { result, ok: true };
  } catch (error) {
    return run.failure(
      vm,
      error === run.signal.reason ? 'interrupted during destroy' : `${stage}: ${run.describe(error)}`,
    );
  } finally {
    await guests.close();
  }
}

function nameLeftoverKeys(run: Run, { absent, missing }: LookedUp, scope: Scope): void {
  const ids = scope.map === undefined ? missing : absent.map(({ minion }) => minion.id);
  for (const id of ids.filter((candidate) => hasKey(run, candidate))) {
    run.log(
      'warning',
      `no VM was found for minion '${id}', but its key is still accepted: ${run.keys.pathOf(id)}`,
    );
  }
}

/** A map goes in reverse: a VM outlives those that require it, also through nodes that are not being destroyed. */
async function destroyAll(run: Run, { found, graph, survey }: LookedUp): Promise<Map<Target, VmOutcome>> {
  const outcomes = new Map(found.map((target) => [target, NOT_STARTED]));
  const targets = new Map(found.map((target) => [specOf(run, target), target]));
  const dependants = dependantsOf(graph);
  const keysInUse = keysOfSurvivors(survey.sightings, found);
  await runSchedule({
    items: graph.size > 0 ? [...graph.keys()].toReversed() : targets.keys(),
    after: (spec) => dependants.get(spec) ?? [],
    width: run.width,
    signal: run.signal,
    work: async (spec) => {
      const target = targets.get(spec);
      if (!target) return true;
      const outcome = await destroyVm(run, target, keysInUse);
      outcomes.set(target, outcome);
      return outcome.ok;
    },
    skip: (spec, blocker) => {
      const target = targets.get(spec);
      if (target && blocker)
        outcomes.set(
          target,
          run.failure(spec.name, `skipped: ${blocker.name} requires it, and was not destroyed`),
        );
    },
  });
  return outcomes;
}

/** `-d` */
export async function destroy(run: Run, scope: Scope): Promise<Outcome> {
  run.requireWritable();
  const lookedUp = await lookUp(run, scope);
  const { found, notFound, ambiguous, survey } = lookedUp;
  complete(survey, scope.map === undefined && scope.profile === undefined ? NARROWING_ADVICE : '');
  reportUnmatched(run, lookedUp, scope);
  nameLeftoverKeys(run, lookedUp, scope);

  const machines = found.map(({ provider, machine }) => ({
    alias: provider.alias,
    driver: provider.driverName,
    name: machine.name,
  }));
  if (found.length === 0) run.log('warning', 'No machines were found to be destroyed');
  else if (!(await run.options.confirm({ kind: 'destroy', machines }))) return { result: {}, ok: false };

  const outcomes = await destroyAll(run, lookedUp);
  const document = new ByProvider();
  for (const [target, { result }] of outcomes) document.addMachine(target, result);
  const ok = notFound.length + ambiguous.size === 0 && [...outcomes.values()].every((outcome) => outcome.ok);
  return { result: document.with({ 'Not Found': notFound, Errors: ambiguous }), ok };
}
