import type { Obstacle, PrecheckContext, VmRequest } from 'cloudctl/driver';
import { readCurrent } from '../inventory/current.ts';
import { decodeName } from '../inventory/names.ts';
import type { Vm } from '../inventory/vm.ts';
import { planHandover } from '../kept/handover.ts';
import type { VmSettings } from '../settings/vm.ts';
import { freedFiles } from './planned-files.ts';
import { resolve } from './resolve.ts';
import { checkFreeSpace } from './free-space.ts';
import type { Lookups } from './lookups.ts';

/** Resolves every VM as its create will. They are resolved together, so that they share even the look-ups that fail. */
export async function precheck(
  lookups: Lookups,
  vms: readonly VmRequest<VmSettings>[],
  context: PrecheckContext<Vm>,
): Promise<Obstacle[]> {
  const { vsphere } = lookups;
  const pending = vsphere.pendingClones.listed.map(({ name }) => name);
  const coming = new Set([...context.coming, ...pending]);
  const results = await Promise.all(
    vms.map(async (vm) => {
      const { clonefrom = '' } = vm.settings;
      const sourceIsComing = [clonefrom, decodeName(clonefrom.split('/').at(-1) ?? '')].some(
        (name) => name !== vm.name && coming.has(name),
      );
      const old = context.replaced?.get(vm.name);
      const handover =
        old &&
        (await planHandover(vsphere, await readCurrent(vsphere, old, context.signal), vm.settings, context));
      const comingDisks = handover && [...handover.spared, ...handover.waiting];
      const { spec, problems } = await resolve(lookups, vm, context, { sourceIsComing, comingDisks });
      const freed = freedFiles(handover?.destroyed.map(({ device }) => device) ?? []);
      return {
        spec: spec && { name: spec.name, files: [...freed, ...spec.files] },
        obstacles: problems.obstaclesFor(vm.name, (text) => lookups.warn(context, text)),
      };
    }),
  );
  const specs = results.flatMap(({ spec }) => spec ?? []);
  const tooBig = await checkFreeSpace(lookups, specs, context);
  return [...results.flatMap(({ obstacles }) => obstacles), ...tooBig];
}
