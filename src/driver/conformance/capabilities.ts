// The cases that a driver would pass by doing nothing, if the fixture did not give it something to notice.
import assert from 'node:assert/strict';
import { within } from '../../support/time.ts';
import { isUpdatable } from '../kit/drift.ts';
import type { Machine } from '../machine.ts';
import { required, type Cases, type Harness } from './harness.ts';

const WATCH_SECONDS = 30;

/** Whether the core would take the machine for a node's own, with the settings of this run. */
async function isInPlace({ cloud, context }: Harness, machine: Machine): Promise<boolean> {
  if (!cloud.locate) return machine.scope === cloud.scopeOf?.(context.settings);
  const locator = await cloud.locate(context.settings, context);
  return ['inside', 'own', 'creating'].includes(locator(machine));
}

async function makeAndList(run: Harness): Promise<Machine> {
  await run.make('web1');
  const [listed] = await run.cloud.list(run.context);
  assert.ok(listed, 'list does not show the new machine');
  return listed;
}

/** Reads reports until one passes the test. Resolves to `undefined` if they end first. */
async function nextReport(
  reports: AsyncIterator<Machine>,
  test: (machine: Machine) => boolean,
): Promise<Machine | undefined> {
  let report = await reports.next();
  while (!report.done && !test(report.value)) report = await reports.next();
  return report.done ? undefined : report.value;
}

export const CAPABILITY_CASES: Cases = {
  'drift reports each setting that has changed': async (run) => {
    const { cloud, context, fixture } = run;
    if (!cloud.drift) return 'skipped';
    const vmSettings = required(fixture.driftedSettings, 'driftedSettings', 'drift');
    const changed = Object.keys(vmSettings);
    assert.ok(changed.length > 0, 'driftedSettings must change at least one setting');
    const { settings } = run.anotherRun({ vmSettings }).context;
    const drift = await cloud.drift(await makeAndList(run), settings, context);
    for (const { setting, configured, actual } of drift)
      assert.notEqual(configured, actual, `drift gives the same value twice for ${setting}`);
    if (drift.some(isUpdatable)) required(fixture.updatedSettings, 'updatedSettings', 'update');
    const reported = drift.map(({ setting }) => setting);
    return assert.deepEqual(
      reported.toSorted(),
      changed.toSorted(),
      `drift must report ${changed.join(', ')}, and reports ${reported.join(', ') || 'nothing'}`,
    );
  },

  'a machine is in the place that its settings name, and not in another': async (run) => {
    const { cloud, fixture } = run;
    if (!cloud.scopeOf && !cloud.locate) return 'skipped';
    const method = cloud.locate ? 'locate' : 'scopeOf';
    const elsewhere = run.anotherRun(required(fixture.otherPlace, 'otherPlace', method));
    const machine = await makeAndList(run);
    assert.ok(await isInPlace(run, machine), `${method} does not put the machine where it was made`);
    return assert.ok(!(await isInPlace(elsewhere, machine)), `${method} puts the machine in otherPlace too`);
  },

  'watch reports the machine, then a new address, and ends when the machine is gone': async (run) => {
    const { cloud, context, fixture } = run;
    if (!cloud.watch) return 'skipped';
    const changeAddress = required(fixture.changeAddress?.bind(fixture), 'changeAddress', 'watch');
    const machine = await run.make('web1');
    const stop = new AbortController();
    const reports = cloud.watch(machine, { ...context, signal: stop.signal })[Symbol.asyncIterator]();
    const seconds = fixture.watchSeconds ?? WATCH_SECONDS;
    const waitFor = (what: string, test: (seen: Machine) => boolean): Promise<Machine | undefined> =>
      within({ seconds, late: () => `watch did not ${what} in ${seconds} s` }, () =>
        nextReport(reports, test),
      );
    try {
      const first = await waitFor('report the machine', () => true);
      assert.equal(first?.id, machine.id, 'watch must begin with the machine as it is');
      const address = await changeAddress('web1');
      const changed = await waitFor('report the new address', ({ addresses }) =>
        addresses.some(({ ip }) => ip === address),
      );
      assert.ok(changed, 'watch ended before it reported the new address');
      await cloud.destroy(machine, context);
      await waitFor('end', () => false);
      return undefined;
    } finally {
      stop.abort();
    }
  },
};
