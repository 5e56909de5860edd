// The sizes of a VM's disks, and when Azure lets one grow.
import type { DataDisk, OSDisk, VirtualMachine } from '@azure/arm-compute';
import { CloudError, type Context } from 'cloudctl/driver';
import type { Arm } from '../api/arm.ts';
import type { Account } from '../create/account.ts';
import { isForDataOnly, LARGEST_CACHED_GB, sizeOf, volumesOn, type Named } from '../create/layout.ts';
import { capabilityOf, findSkuOf } from '../precheck/sizes.ts';
import type { VmSettings } from '../settings/vm.ts';

export interface Growth {
  readonly id: string;
  readonly size: number;
}

/** Azure leaves the sizes and types of its disks out of a deallocated VM. Those that the settings speak of are read from the disks. */
export async function withDiskSizes(
  arm: Arm,
  vm: VirtualMachine,
  settings: VmSettings,
  context: Context,
): Promise<VirtualMachine> {
  const filled = async <T extends OSDisk | DataDisk>(entry: T): Promise<T> => {
    const id = entry.managedDisk?.id;
    const disk = id === undefined || entry.diskSizeGB ? undefined : await arm.disks.find(id, context);
    if (!disk) return entry;
    const managedDisk = { ...entry.managedDisk, storageAccountType: disk.sku?.name };
    return { ...entry, diskSizeGB: disk.diskSizeGB, managedDisk };
  };
  const { osDisk, dataDisks = [] } = vm.storageProfile ?? {};
  const namesOsDisk = (settings.os_disk_size_gb ?? settings.os_disk_type) !== undefined;
  const storageProfile = {
    ...vm.storageProfile,
    osDisk: osDisk && namesOsDisk ? await filled(osDisk) : osDisk,
    dataDisks: settings.volumes.length > 0 ? await Promise.all(dataDisks.map(filled)) : dataDisks,
  };
  return { ...vm, storageProfile };
}

/** Why an update cannot give a disk this other size. */
export function whyNotEnlarged(
  { diskSizeGB: actual = 0, managedDisk }: DataDisk,
  size: number,
): string | undefined {
  if (size < actual) return 'a disk is never shrunk';
  const crosses = actual <= LARGEST_CACHED_GB && size > LARGEST_CACHED_GB;
  return crosses && !isForDataOnly(managedDisk?.storageAccountType)
    ? `Azure enlarges a disk past ${LARGEST_CACHED_GB} GB only while it is detached`
    : undefined;
}

export function disksToEnlarge(vm: VirtualMachine, named: Named): Growth[] {
  return volumesOn(vm, named).flatMap(({ volume, disk }) => {
    const [id, size = 0] = [disk?.managedDisk?.id, sizeOf(volume)];
    if (!disk?.diskSizeGB || id === undefined || size <= disk.diskSizeGB) return [];
    return whyNotEnlarged(disk, size) === undefined ? { id, size } : [];
  });
}

/** A VM of an older size has to be deallocated for that. If its size cannot be looked up, it is taken to be such a one. */
export async function enlargesLive(account: Account, vm: VirtualMachine, context: Context): Promise<boolean> {
  const sku = await findSkuOf(account, vm, context).catch((error: unknown) => {
    context.signal.throwIfAborted();
    if (!(error instanceof CloudError)) throw error;
    context.log('info', `cannot tell whether its disks can grow while it runs: ${error.message}`);
  });
  if (!sku) return false;
  const isModern = ['PremiumIO', 'EphemeralOSDiskSupported'].some(
    (name) => capabilityOf(sku, name) === 'True',
  );
  return isModern || capabilityOf(sku, 'HyperVGenerations')?.includes('V2') === true;
}
