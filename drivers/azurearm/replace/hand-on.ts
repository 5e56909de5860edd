// Makes a VM's data disks and addresses safe from its deletion. Unlike in other destroys, any failure here stops it.
import type { VirtualMachine } from '@azure/arm-compute';
import type { Context, DestroyContext } from 'cloudctl/driver';
import type { Arm } from '../api/arm.ts';
import { sameId } from '../api/ids.ts';
import { hasState } from '../api/resources.ts';
import type { Account } from '../create/account.ts';
import { setDeleteOptions } from '../delete-options.ts';
import { tagsToHandOn } from '../disk-marks.ts';
import { readNetworking } from '../inventory.ts';
import type { AzureMachine } from '../machine.ts';
import { withProfileTags } from '../marks.ts';
import { deallocate } from '../power.ts';
import type { VmSettings } from '../settings/vm.ts';
import type { Handover } from './handover.ts';

export async function labelDisks(
  { arm, isThisSite }: Account,
  { vm, mark }: AzureMachine,
  { toLabel }: Handover,
  context: DestroyContext<VmSettings>,
): Promise<void> {
  const site = mark?.site !== undefined && (await isThisSite(mark.site)) ? mark.site : undefined;
  for (const id of toLabel) {
    const disk = await arm.disks.findWhenIdle(id, context);
    const tags = withProfileTags(disk?.tags, { tags: context.settings.tags ?? {} });
    if (disk) await arm.replaceTags('disks', id, tagsToHandOn(tags, vm.id, site), context);
  }
}

/** Takes back each `deleteOption: Delete` on what is spared, shuts the guest down, and resolves to the VM as it then is. */
export async function handOn(
  arm: Arm,
  vm: VirtualMachine,
  { spared }: Handover,
  context: Context,
): Promise<VirtualMachine> {
  const isSpared = (id: string | undefined): boolean => spared.some((other) => sameId(other, id));
  for (const nic of (await readNetworking(arm, vm, context)).nics) {
    const ipConfigurations = nic.ipConfigurations?.map((configuration) => {
      const { id, deleteOption } = configuration.publicIPAddress ?? {};
      return isSpared(id) && deleteOption === 'Delete'
        ? { ...configuration, publicIPAddress: { id, deleteOption: 'Detach' } }
        : configuration;
    });
    if (ipConfigurations?.some((one, index) => one !== nic.ipConfigurations?.[index]))
      await arm.nics.put(nic.id ?? '', { ...nic, ipConfigurations }, context);
  }
  if (hasState(vm, 'deleting')) return vm;
  await setDeleteOptions(arm, vm, (id, isSet) => isSet && !isSpared(id), context);
  await deallocate(arm, vm, context);
  return arm.vms.get(vm.id ?? '', context);
}
