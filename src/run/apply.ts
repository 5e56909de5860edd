import { COMMAND_LINE } from '../config/files.ts';
import type { VmSpec } from '../config/spec.ts';
import type { Data } from '../driver/data.ts';
import { planApply, planHard, type Verdict } from '../plan/apply.ts';
import { outlineApply } from '../plan/outline.ts';
import type { Sighting } from '../plan/sightings.ts';
import { keysOfSurvivors } from '../plan/targets.ts';
import type { MappingNode } from '../yaml/tree.ts';
import { buildAll } from './build-all.ts';
import { claim } from './claims.ts';
import { destroyVm } from './destroy.ts';
import { findDrift } from './drift.ts';
import { complete } from './fleet.ts';
import { checkSpecs } from './guests.ts';
import type { Intent } from './intent.ts';
import type { Removal } from './key-removal.ts';
import { checkDirectories } from './master/key-stores.ts';
import { labelIn, NOT_STARTED, type Outcome, type VmOutcome } from './outcome.ts';
import { findObstacles } from './precheck.ts';
import { prepare, type Prepared } from './prepare.ts';
import type { Run } from './run.ts';
import { runSchedule } from './runner.ts';
import { notInMap, selectFromMap, selectFromProfile, type Selection } from './selection.ts';

const ALREADY_RUNNING: VmOutcome = { result: { Message: 'Already running.' }, ok: true };

/** Asks only the providers that the selected VMs, and those they require, are on. */
async function judgeAll(
  run: Run,
  { graph, selected }: Selection,
  { keys }: Prepared,
  listAll: boolean,
): Promise<{ verdicts: Map<VmSpec, Verdict>; sightings: readonly Sighting[] }> {
  const relevant = new Set([...selected].flatMap((spec) => [spec, ...(graph.get(spec) ?? [])]));
  const providers = Array.from(relevant, ({ provider }) => provider);
  const sightings = complete(
    await run.fleet.survey(providers, {
      names: [...relevant],
      beside: [...graph.keys()],
      whole: listAll,
      recordedOnly: true,
    }),
  );
  const facts = {
    ...(await keys.factsAbout([...relevant], sightings)),
    sightings,
    locatorOf: run.fleet.locatorOf,
  };
  return { verdicts: planApply(graph, selected, facts), sightings };
}

/** The last part of `--hard`. It happens only if everything before it went well. */
async function destroyUnmapped(
  run: Run,
  victims: readonly Sighting[],
  removal: Removal,
  outcomes: Map<string, VmOutcome>,
): Promise<void> {
  const clear = [...outcomes.values()].every(({ ok }) => ok);
  const record = ({ machine }: Sighting, outcome: VmOutcome): boolean => {
    outcomes.set(labelIn(outcomes, machine), outcome);
    return outcome.ok;
  };
  const spare = (victim: Sighting, why: string): boolean =>
    record(victim, run.failure(victim.machine.name, `not destroyed: ${why}`));
  await runSchedule({
    items: victims,
    after: () => [],
    width: run.width,
    signal: run.signal,
    work: async (victim) =>
      clear
        ? record(victim, await destroyVm(run, victim, removal))
        : spare(victim, '--hard destroys nothing after an error'),
    skip: (victim) => spare(victim, 'interrupted'),
  });
}

/** In place of building anything, once a cloud has said that one of the VMs cannot be created. */
function halt(
  run: Run,
  verdicts: ReadonlyMap<VmSpec, Verdict>,
  obstacles: ReadonlyMap<string, string>,
): Map<string, VmOutcome> {
  const [first] = obstacles.keys();
  const bystander: VmOutcome = { result: { Error: `not started: ${first} cannot be created` }, ok: false };
  const outcomes = new Map<string, VmOutcome>();
  for (const [{ name }, verdict] of verdicts) {
    const obstacle = obstacles.get(name);
    if (obstacle !== undefined) outcomes.set(name, run.failure(name, `create would fail: ${obstacle}`));
    else if (verdict.kind === 'refused') outcomes.set(name, run.failure(name, verdict.reason));
    else if (verdict.kind === 'build') outcomes.set(name, bystander);
  }
  run.log('error', 'Nothing was changed.');
  return outcomes;
}

function total(outcomes: ReadonlyMap<string, VmOutcome>): Outcome {
  return {
    result: new Map<string, Data>(Array.from(outcomes, ([name, { result }]) => [name, result])),
    ok: [...outcomes.values()].every(({ ok }) => ok),
  };
}

async function intend(
  run: Run,
  kind: 'profile' | 'map',
  selection: Selection,
  prepared: Prepared,
  hard: boolean,
): Promise<Intent> {
  const { graph, selected, unknown } = selection;
  run.settle();
  await claim(run, [...selected]);
  const { verdicts, sightings } = await judgeAll(run, selection, prepared, hard);
  const victims = hard ? planHard([...selected], sightings, run.fleet.locatorOf) : [];
  await checkSpecs(run, victims);
  run.settle();
  const obstacles = await findObstacles(run, verdicts, prepared);
  const drift = run.options.preview ? await findDrift(run, verdicts) : undefined;
  const unmatched = new Map(unknown.map((name) => [name, notInMap(name)]));
  const plan = outlineApply({ graph, verdicts, obstacles, drift, unmatched, victims });

  const carryOut = async (): Promise<Outcome> => {
    // Filled in plan order first, so that the result reads the same however the work interleaves.
    const outcomes = new Map<string, VmOutcome>();
    for (const [{ name }, verdict] of verdicts) {
      if (verdict.kind !== 'exists') outcomes.set(name, NOT_STARTED);
      else if (kind === 'map') outcomes.set(name, ALREADY_RUNNING);
      else outcomes.set(name, run.failure(name, `${name} already exists under ${verdict.under}`));
    }
    for (const [name, reason] of unmatched) outcomes.set(name, run.failure(name, reason));
    const built = plan.halted
      ? halt(run, verdicts, obstacles)
      : await buildAll(run, graph, verdicts, prepared);
    for (const [name, outcome] of built) outcomes.set(name, outcome);
    // A node that was renamed keeps its minion id, and its key must outlive the VM it replaces.
    const spared = new Set([
      ...Array.from(selected, ({ minion }) => minion.id),
      ...keysOfSurvivors(sightings, victims),
    ]);
    const stores = [prepared.keys.master?.keys ?? [], run.keys].flat();
    await destroyUnmapped(run, victims, { stores, spared }, outcomes);
    return total(outcomes);
  };
  const kept = plan.steps.filter(({ action }) => action === 'keep');
  return {
    plan,
    proposal: { kind, plan },
    declined: new Map(kept.map(({ name }) => [name, ALREADY_RUNNING.result])),
    carryOut,
  };
}

/** `-p PROFILE NAME...` */
export async function intendProfile(
  run: Run,
  profile: string,
  names: readonly string[],
  overrides?: MappingNode,
): Promise<Intent> {
  const selection = await selectFromProfile(run, profile, names, overrides);
  return intend(run, 'profile', selection, await prepare(run, selection), false);
}

/** `-m MAP [NAME...]`, and `--hard`. */
export async function intendMap(
  run: Run,
  path: string,
  names: readonly string[],
  hard: boolean,
): Promise<Intent> {
  const selection = await selectFromMap(run, path, names, 'create');
  const prepared = await prepare(run, selection);
  const refuse = (why: string): void => run.site.diagnostics.error(COMMAND_LINE, `--hard ${why}`);
  if (hard && names.length > 0) refuse('works only on a whole map, without names');
  if (hard && !run.site.settings.enable_hard_maps)
    refuse(
      'destroys the VMs that a map does not name, so it needs enable_hard_maps: True in the main configuration',
    );
  if (hard) checkDirectories(run);
  return intend(run, 'map', selection, prepared, hard);
}
