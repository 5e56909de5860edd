// What an update has to do to a VM's size and disks. It only reads.
import type { DataDisk, Disk, VirtualMachine } from '@azure/arm-compute';
import type { Context } from 'cloudctl/driver';
import { sameId } from '../api/ids.ts';
import type { Account } from '../create/account.ts';
import type { ExistingResources } from '../create/existing.ts';
import { Findings, type Job, type Report } from '../create/job.ts';
import { dataDisksOf, volumesOn } from '../create/layout.ts';
import type { Request } from '../create/local-inputs.ts';
import { resolveDisk } from '../create/resolve-disks.ts';
import { isShared } from '../create/reuse.ts';
import { normalLocation } from '../settings/shared.ts';
import { disksToEnlarge, withDiskSizes, type Growth } from './disk-sizes.ts';

export interface Work extends Report {
  /** With the sizes and types of its disks. */
  readonly vm: VirtualMachine;
  readonly newSize: string | undefined;
  readonly growths: readonly Growth[];
  readonly newDisks: readonly DataDisk[];
  /** Those of the new disks that an earlier destroy kept. */
  readonly keptDisks: readonly Disk[];
}

/** A volume without a `lun` takes the next free one if another disk has its own. */
async function resolveNewDisks(job: Job, vm: VirtualMachine): Promise<Pick<Work, 'newDisks' | 'keptDisks'>> {
  const present = vm.storageProfile?.dataDisks ?? [];
  const volumes = volumesOn(vm, job.vm);
  const asCreated = dataDisksOf(job.vm, job.account.arm.subscription);
  const taken = new Set([
    ...present.map(({ lun }) => lun),
    ...volumes.flatMap(({ volume }) => volume.lun ?? []),
  ]);
  const newDisks: DataDisk[] = [];
  const keptDisks: Disk[] = [];
  for (const [index, { volume, wanted, disk }] of volumes.entries()) {
    if (disk || wanted.createOption === 'FromImage') continue;
    const holder = present.find(({ lun }) => lun === volume.lun);
    if (holder)
      job.findings.add('volumes', `${holder.name} is at lun ${holder.lun}; give ${wanted.name} another lun`);
    let { lun } = wanted;
    if (volume.lun === undefined) while (taken.has(lun)) lun++;
    taken.add(lun);
    const { dataDisk, kept } = await resolveDisk(job, { ...(asCreated[index] ?? wanted), lun }, volume);
    if (
      dataDisk.managedDisk?.storageAccountType === 'UltraSSD_LRS' &&
      !vm.additionalCapabilities?.ultraSSDEnabled
    )
      job.findings.add(
        'volumes',
        `the VM was not made for Ultra disks, such as ${wanted.name}; --replace ${vm.name} makes one that is`,
      );
    newDisks.push(dataDisk);
    if (kept) keptDisks.push(kept);
  }
  return { newDisks, keptDisks };
}

export async function findWork(
  account: Account,
  existing: ExistingResources,
  found: VirtualMachine,
  request: Request,
  { signal, log }: Context,
): Promise<Work> {
  const { settings } = request;
  const vm = await withDiskSizes(account.arm, found, settings, { signal, log });
  const findings = new Findings();
  const job = {
    signal,
    log,
    account,
    existing,
    findings,
    group: settings.resource_group,
    vmId: vm.id ?? '',
    // A disk has to suit the place where the VM is, whatever the settings say by now.
    location: normalLocation(vm.location),
    vm: { ...request, settings: { ...settings, zone: vm.zones?.[0] } },
  };
  const growths = disksToEnlarge(vm, request);
  for (const { id } of growths) {
    const disk = await findings.try(() => existing.diskToAttach(id), 'volumes');
    if (disk && isShared(disk))
      findings.add(
        'volumes',
        `the disk ${disk.name} is shared, so Azure enlarges it only while it is detached`,
      );
  }
  const newSize = sameId(settings.size, vm.hardwareProfile?.vmSize) ? undefined : settings.size;
  return { vm, newSize, growths, ...(await resolveNewDisks(job, vm)), ...findings.report(signal) };
}
