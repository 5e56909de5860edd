// The cases for a driver that updates or replaces machines.
import assert from 'node:assert/strict';
import type { Machine } from '../machine.ts';
import { assertMark, type Cases, type Harness } from './harness.ts';

async function makeFinished(run: Harness): Promise<Machine> {
  await run.cloud.finish(await run.make('web1'), 'f1', run.context);
  return findOne(run);
}

async function findOne(run: Harness): Promise<Machine> {
  const [machine] = await run.cloud.find('web1', run.context);
  assert.ok(machine, 'find does not show the machine');
  return machine;
}

export const CHANGE_CASES: Cases = {
  'update corrects the drift that it offers to, keeps the machine and its mark, and can be repeated': async (
    run,
  ) => {
    const { fixture } = run;
    if (!fixture.updatedSettings) return 'skipped';
    const overrides = { vmSettings: fixture.updatedSettings };
    const before = await makeFinished(run);
    const driftIn = async (other: Harness): Promise<(string | undefined)[]> => {
      const drift = await other.cloud.drift?.(await findOne(other), other.context.settings, other.context);
      return (drift ?? []).map(({ fix }) => fix);
    };
    const fixes = await driftIn(run.anotherRun(overrides));
    assert.ok(
      fixes.length > 0 && fixes.every((fix) => fix === 'update' || fix === 'restart'),
      'updatedSettings must give only drift that an update corrects',
    );
    for (const round of ['first', 'second']) {
      const other = run.anotherRun(overrides);
      const [machine, vm] = [await findOne(other), other.request('web1')];
      assert.deepEqual((await other.cloud.precheckUpdates?.([{ machine, vm }], other.context)) ?? [], []);
      const updated = await other.cloud.update?.(machine, vm, { ...other.context, mustRun: true });
      assert.deepEqual([updated?.id, updated?.power], [before.id, 'running']);
      assert.deepEqual(
        await driftIn(run.anotherRun(overrides)),
        [],
        `drift is left after the ${round} update`,
      );
    }
    return assertMark(await run.markOf('web1'), {
      ...run.request('web1').mark,
      keys: ['f1'],
      unfinished: false,
    });
  },

  'a machine that is replaced is no obstacle to its successor, and is gone before that is made': async (
    run,
  ) => {
    if (!run.driver.replaces) return 'skipped';
    const { cloud, context } = run;
    const old = await makeFinished(run);
    const replacing = { ...context, coming: new Set(['web1']), replaced: new Map([['web1', old]]) };
    assert.deepEqual((await cloud.precheck?.([run.request('web1')], replacing)) ?? [], []);
    await cloud.destroy(old, { ...context, isReplaced: true });
    assert.deepEqual(await run.findAfresh('web1'), []);
    return assert.notEqual(
      (await run.anotherRun().make('web1')).id,
      old.id,
      'the new machine needs an id of its own',
    );
  },
};
