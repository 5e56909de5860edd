// What a replacement does with each of the old VM's disks. This only reads.
import type { Context } from 'cloudctl/driver';
import { whyNotStoppable } from '../actions/power.ts';
import { surroundingsOf, type CurrentVm } from '../inventory/current.ts';
import { VMX_PATH } from '../inventory/fields.ts';
import {
  describeDisk,
  disksIn,
  hasSnapshots,
  matchDisks,
  type Disk,
  type DiskMatch,
} from '../inventory/vm-disks.ts';
import type { KeptDisk } from '../marks.ts';
import type { VmSettings } from '../settings/vm.ts';
import { slotOf } from '../specs/controllers.ts';
import type { Vsphere } from '../vsphere.ts';
import { keptFile, type WaitingDisk } from './store.ts';

/** VMFS takes 127 characters, and vSphere adds such endings as `-000001-sesparse`. */
const LONGEST_FILE_NAME = 111;

/** A disk that is detached before the VM is deleted. `file` is where it will be. */
export interface SparedDisk extends KeptDisk {
  readonly disk: Disk;
  readonly hasEntry: boolean;
}

export interface Handover {
  readonly destroyed: readonly Disk[];
  readonly spared: readonly SparedDisk[];
  /** The disks of this name that are detached already. */
  readonly waiting: readonly KeptDisk[];
  readonly refusal: string | undefined;
}

function spare(
  { vm, hardware }: CurrentVm,
  site: string,
  disk: Disk,
  match: DiskMatch | undefined,
): SparedDisk {
  const label = match?.label ?? disk.recordedAs ?? `${vm.ref.value}-${disk.position.replace(':', '-')}`;
  const kept = { label, file: disk.file, kilobytes: disk.kilobytes };
  const home = hardware.get(VMX_PATH)?.text.replace(/[^/]*$/, '') ?? '';
  // Somebody else's disk stays where its owner will look for it, unless that directory goes with the VM.
  const staysPut = !match && disk.recordedAs === undefined && !disk.file.startsWith(home);
  const file = staysPut ? disk.file : keptFile(vm.name, site, kept);
  return { ...kept, file, disk, hasEntry: match !== undefined };
}

function whyNotMovable({ devices }: CurrentVm, { disk: { device }, file }: SparedDisk): string | undefined {
  const controller = devices.find((one) => one.at('key')?.number === slotOf(device).controllerKey);
  const isSharedBus = (controller?.at('sharedBus')?.text ?? 'noSharing') !== 'noSharing';
  if (device.at('backing')?.type !== 'VirtualDiskFlatVer2BackingInfo')
    return 'it is not an ordinary virtual disk';
  if (device.at('backing.parent')) return 'it is linked to another disk';
  if (isSharedBus || device.at('backing.sharing')?.text === 'sharingMultiWriter')
    return 'it is set up to be shared';
  if (device.at('vDiskId')) return 'it is a first-class disk, which must not be moved';
  const isTooLong = (file.split('/').at(-1) ?? '').length > LONGEST_FILE_NAME;
  return isTooLong ? `the name ${file} would be too long` : undefined;
}

/** What only the disk's datastore can tell. It throws if the user may not browse that. */
async function whyNotKeptThere(
  { kept, properties, inventory }: Vsphere,
  { vm }: CurrentVm,
  { disk, file }: SparedDisk,
  signal: AbortSignal,
): Promise<string | undefined> {
  const datastore = (await inventory.infrastructure(signal)).get(disk.device.at('backing.datastore')?.ref);
  if (!datastore) return 'the user cannot see its datastore';
  const attached = await kept.attachedOn(datastore.ref, signal);
  if (attached.some((other) => other.file === disk.file && other.vm.key !== vm.ref.key))
    return 'another VM has it attached too';
  const capability = (await properties.of(datastore.ref, ['capability'], signal))?.get('capability');
  if (capability?.at('topLevelDirectoryCreateSupported')?.flag === false)
    return `'${datastore.name}' takes no ordinary directories, as with vSAN and virtual volumes`;
  const isTaken = (await kept.filesOn(datastore, signal)).includes(file) && file !== disk.file;
  return isTaken ? `${file} exists already` : undefined;
}

function whyDataIsAtRisk(
  matches: readonly DiskMatch[],
  { spared, waiting }: Pick<Handover, 'spared' | 'waiting'>,
): string | undefined {
  const leftOver = spared
    .filter(({ hasEntry, disk }) => !hasEntry && !disk.device.at('vDiskId'))
    .map(({ disk }) => describeDisk(disk.device));
  const reasonFor = ({ label, entry, disk, doubt }: DiskMatch): string | undefined => {
    const earlier = waiting.find((one) => one.label === label);
    if (doubt !== undefined) return doubt;
    if (disk?.isFromSource)
      return entry.mount && `it came from the source, so what is in ${entry.mount} would be lost`;
    if (disk) return earlier && `${earlier.file} is kept for this entry too; move or delete that file`;
    return earlier || leftOver.length === 0
      ? undefined
      : `it would get a blank disk, while no entry stands for ${leftOver.join(', ')}; add the new entry after the replacement`;
  };
  return matches.flatMap((match) => {
    const reason = reasonFor(match);
    return reason ? `devices.disk.${match.label}: ${reason}` : [];
  })[0];
}

async function whyNotSpared(
  vsphere: Vsphere,
  current: CurrentVm,
  spared: readonly SparedDisk[],
  signal: AbortSignal,
): Promise<string | undefined> {
  for (const one of spared.filter(({ hasEntry, file, disk }) => hasEntry || file !== disk.file)) {
    const reason = whyNotMovable(current, one) ?? (await whyNotKeptThere(vsphere, current, one, signal));
    if (reason) return `${describeDisk(one.disk.device)} cannot be kept, because ${reason}`;
  }
  return spared.length > 0 ? whyNotStoppable(current.vm) : undefined;
}

/** The disks that wait for a VM that exists, among them those that a killed replacement has detached and not moved. */
export async function disksWaitingFor(
  vsphere: Vsphere,
  current: CurrentVm,
  context: Context,
): Promise<WaitingDisk[]> {
  const { datastores } = await surroundingsOf(vsphere, current, context.signal);
  const found = await vsphere.kept.waitingFor(current.vm.name, datastores, context);
  const leaving = current.vm.stored?.leaving ?? [];
  return [...found, ...leaving.filter(({ file }) => !found.some((one) => one.file === file))];
}

export async function planHandover(
  vsphere: Vsphere,
  current: CurrentVm,
  settings: Partial<VmSettings>,
  context: Context,
): Promise<Handover> {
  const { vm, hardware } = current;
  const disks = disksIn(vm, hardware, settings);
  const matches = matchDisks(vm, disks, settings);
  const site = await vsphere.kept.siteFor(vm.stored?.site);
  const spared = disks
    .filter(({ isFromSource }) => !isFromSource)
    .map((disk) =>
      spare(
        current,
        site,
        disk,
        matches.find((match) => match.disk === disk),
      ),
    );
  const hasDataEntry = matches.some(({ disk }) => !disk?.isFromSource);
  const found: WaitingDisk[] =
    hasDataEntry || vm.stored?.leaving ? await disksWaitingFor(vsphere, current, context) : [];
  const waiting = found.filter(({ isOfOtherSite }) => !isOfOtherSite);
  const refusal =
    (vm.isTemplate ? 'it is a template, and cloudctl replaces none' : undefined) ??
    (hasSnapshots(hardware) ? 'it has snapshots, which would be lost; remove them first' : undefined) ??
    whyDataIsAtRisk(matches, { spared, waiting }) ??
    (await whyNotSpared(vsphere, current, spared, context.signal));
  return { destroyed: disks.filter(({ isFromSource }) => isFromSource), spared, waiting, refusal };
}
