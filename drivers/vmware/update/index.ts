import {
  messageOf,
  within,
  type Context,
  type Obstacle,
  type PlannedUpdate,
  type UpdateContext,
} from 'cloudctl/driver';
import { changePower, stopCleanly } from '../actions/power.ts';
import { checkFreeSpace } from '../create/free-space.ts';
import type { Lookups } from '../create/lookups.ts';
import { Problems } from '../create/problems.ts';
import { readCurrent, reconfigure, type CurrentVm } from '../inventory/current.ts';
import type { Vm } from '../inventory/vm.ts';
import { finishMoves } from '../kept/set-aside.ts';
import type { VmSettings } from '../settings/vm.ts';
import type { Vsphere } from '../vsphere.ts';
import { planUpdate, type UpdatePlan } from './plan.ts';

const START_AGAIN_SECONDS = 60;

/** It has a deadline of its own, because the update may have failed by being interrupted. */
async function startAgain(vsphere: Vsphere, { ref }: Vm, { log }: Context): Promise<void> {
  const deadline = { seconds: START_AGAIN_SECONDS, late: () => 'it did not start' };
  await within(deadline, (signal) => changePower(vsphere, ref, 'poweredOn', signal)).catch((error: unknown) =>
    log('warning', `it is left stopped: ${messageOf(error)}`),
  );
}

export async function update(
  lookups: Lookups,
  listed: Vm,
  settings: VmSettings,
  context: UpdateContext,
): Promise<Vm> {
  const { vsphere } = lookups;
  const { signal } = context;
  const plan = (current: CurrentVm): Promise<UpdatePlan> => planUpdate(lookups, current, settings, context);
  await vsphere.tasks.waitForOthers(listed.ref, signal);
  await finishMoves(vsphere, await vsphere.inventory.existing(listed, signal), signal);
  const before = await readCurrent(vsphere, listed, signal);
  const mustRun = context.mustRun || before.vm.state === 'poweredOn';
  try {
    if ((await plan(before)).needsRestart) await stopCleanly(vsphere, before.vm, signal);
    await reconfigure(vsphere, listed, async (current) => (await plan(current)).spec, signal);
  } catch (error) {
    if (mustRun) await startAgain(vsphere, listed, context);
    throw error;
  }
  lookups.forget(listed);
  const vm = await vsphere.inventory.existing(listed, signal);
  if (!mustRun || vm.state === 'poweredOn') return vm;
  await changePower(vsphere, vm.ref, 'poweredOn', signal);
  return vsphere.inventory.existing(listed, signal);
}

export async function precheckUpdates(
  lookups: Lookups,
  updates: readonly PlannedUpdate<VmSettings, Vm>[],
  context: Context,
): Promise<Obstacle[]> {
  const { signal } = context;
  const results = await Promise.all(
    updates.map(async ({ machine, vm: { name, settings } }) => {
      const problems = new Problems(signal);
      const plan = await problems.check('devices', async () =>
        planUpdate(lookups, await readCurrent(lookups.vsphere, machine, signal), settings, context),
      );
      return {
        name,
        files: plan?.files ?? [],
        obstacles: problems.obstaclesFor(name, (text) => lookups.warn(context, text)),
      };
    }),
  );
  return [
    ...results.flatMap(({ obstacles }) => obstacles),
    ...(await checkFreeSpace(lookups, results, context)),
  ];
}
