// Gives a VM the disks that were kept for its name.
import { CloudError } from 'cloudctl/driver';
import { reconfigure, type CurrentVm } from '../inventory/current.ts';
import type { Vm } from '../inventory/vm.ts';
import { markOption, type KeptDisk } from '../marks.ts';
import type { DiskSettings } from '../settings/devices.ts';
import type { VmSettings } from '../settings/vm.ts';
import type { Struct } from '../soap/request.ts';
import { Controllers, deviceHeader } from '../specs/controllers.ts';
import { existingDisk, isAbout, kilobytes, sizeText } from '../specs/drives.ts';
import type { Vsphere } from '../vsphere.ts';
import type { WaitingDisk } from './store.ts';

/** The kept disk of an entry, if it has one. It throws if that does not fit. */
export function keptFor(
  label: string,
  { size }: DiskSettings,
  all: readonly WaitingDisk[],
): KeptDisk | undefined {
  const named = all.filter((one) => one.label === label);
  const [kept, another] = named.filter(({ isOfOtherSite }) => !isOfOtherSite);
  // A site's id can change, so a blank disk might hide this site's own data.
  if (!kept && named[0])
    throw new CloudError(
      `devices.disk.${label}: ${named[0].file} is kept for a VM of this name at another site; create that VM there, or move or delete the file`,
    );
  if (kept && another)
    throw new CloudError(
      `devices.disk.${label}: both ${kept.file} and ${another.file} are kept for it; move or delete one`,
    );
  if (!kept || size === undefined || isAbout(kept.kilobytes, size)) return kept;
  const advice =
    kilobytes(size) > kept.kilobytes
      ? 'only --update grows a disk, so run that first, or leave the size for later'
      : 'a disk is never shrunk';
  throw new CloudError(
    `devices.disk.${label}: the disk that is kept for it has ${sizeText(kept.kilobytes)}, not ${size} GB; ${advice}`,
  );
}

/**
 * Attaches the disks that the mark names as `owed`. They are not in the request that makes the VM, because vCenter
 * deletes the disks of a clone that fails.
 */
export async function attachOwed(
  vsphere: Vsphere,
  listed: Vm,
  settings: VmSettings,
  signal: AbortSignal,
): Promise<Vm> {
  if (!listed.stored?.owed) return listed;
  const specFor = ({ vm: { stored }, devices }: CurrentVm): Struct | undefined => {
    if (!stored?.owed) return undefined;
    const controllers = new Controllers(devices);
    const deviceChange = stored.owed.map((kept, index) => {
      const slot = controllers.slotAt(stored.disks?.[kept.label] ?? '');
      const mode = settings.devices?.disk[kept.label]?.mode;
      return { operation: 'add', device: existingDisk(deviceHeader(index, kept.label), slot, kept, mode) };
    });
    return { deviceChange, extraConfig: markOption({ ...stored, owed: undefined }) };
  };
  await reconfigure(vsphere, listed, specFor, signal);
  return vsphere.inventory.existing(listed, signal);
}
