// Which of a VM's disks each entry of `devices.disk` stands for, as far as that is certain enough to change the disk.
import { NO_DEVICES, type DiskSettings } from '../settings/devices.ts';
import type { VmSettings } from '../settings/vm.ts';
import type { Props } from '../soap/properties.ts';
import type { Value } from '../soap/value.ts';
import { Controllers, labelOf, slotOf } from '../specs/controllers.ts';
import { hasSize, sizeText } from '../specs/drives.ts';
import { DEVICES, VMX_PATH } from './fields.ts';
import type { Vm } from './vm.ts';

export interface Disk {
  readonly device: Value;
  /** Such as `scsi0:1`. */
  readonly position: string;
  readonly file: string;
  readonly kilobytes: number;
  /** Its label in the mark. */
  readonly recordedAs: string | undefined;
  /** It is known to have come from the VM's source. */
  readonly isFromSource: boolean;
}

/** An entry with neither `disk` nor `doubt` is one that the VM has no disk for. */
export interface DiskMatch {
  readonly label: string;
  readonly entry: DiskSettings;
  readonly disk?: Disk | undefined;
  readonly doubt?: string | undefined;
}

export function describeDisk(device: Value): string {
  const size = sizeText(device.at('capacityInKB')?.number ?? 0);
  return `${labelOf(device)} (${size}, ${device.at('backing.fileName')?.text ?? ''})`;
}

export function hasSnapshots(hardware: Props): boolean {
  return hardware.get('snapshot')?.at('rootSnapshotList') !== undefined;
}

export function diskEntriesOf({
  instant_clone: instant,
  devices,
}: Partial<VmSettings>): [string, DiskSettings][] {
  return Object.entries(((!instant && devices) || NO_DEVICES).disk);
}

function isOnOneController(disks: readonly Value[]): boolean {
  return new Set(disks.map((disk) => slotOf(disk).controllerKey)).size === 1;
}

/** For a clone whose mark does not say. Across controllers, a disk that was added can come before the source's. */
function systemDisk(disks: readonly Value[], hardware: Props): Value | undefined {
  if (isOnOneController(disks))
    return disks.toSorted((a, b) => slotOf(a).unitNumber - slotOf(b).unitNumber)[0];
  const file = hardware.get(VMX_PATH)?.text.replace(/\.vmx$/, '.vmdk');
  return disks.find((disk) => labelOf(disk) === 'Hard disk 1' && disk.at('backing.fileName')?.text === file);
}

export function disksIn({ stored }: Vm, hardware: Props, { clonefrom }: Partial<VmSettings>): Disk[] {
  const devices = hardware.get(DEVICES)?.children ?? [];
  const controllers = new Controllers(devices);
  const disks = devices.filter(({ type }) => type === 'VirtualDisk');
  const labels = new Map(Object.entries(stored?.disks ?? {}).map(([label, position]) => [position, label]));
  const isClone = stored?.source !== undefined || clonefrom !== undefined;
  const system = isClone && !stored?.sourceDisks ? systemDisk(disks, hardware) : undefined;
  return disks.map((device) => {
    const position = controllers.positionOf(slotOf(device)) ?? labelOf(device);
    const recordedAs = labels.get(position);
    return {
      device,
      position,
      file: device.at('backing.fileName')?.text ?? '',
      kilobytes: device.at('capacityInKB')?.number ?? 0,
      recordedAs,
      isFromSource:
        device === system || (stored?.sourceDisks?.some((label) => label === recordedAs) ?? false),
    };
  });
}

type Rule = (entry: DiskMatch, disk: Disk) => boolean;

const byLabel: Rule = ({ label }, { device }) => labelOf(device) === label;
const bySize: Rule = ({ entry: { size } }, disk) =>
  !disk.isFromSource && size !== undefined && hasSize(disk.device, size);
const byBoth: Rule = (match, disk) => byLabel(match, disk) && bySize(match, disk);

/** vSphere labels a new disk itself, and renumbers disks across controllers. So labels tell less than sizes do. */
function rulesFor({ stored }: Vm, disks: readonly Disk[]): Rule[] {
  if (stored?.sourceDisks) return [byBoth];
  const ofSource: Rule = (match, disk) => disk.isFromSource && byLabel(match, disk);
  return isOnOneController(disks.map(({ device }) => device))
    ? [ofSource, byBoth, bySize, byLabel]
    : [ofSource, bySize];
}

export function matchDisks(vm: Vm, disks: readonly Disk[], settings: Partial<VmSettings>): DiskMatch[] {
  const recorded = new Map(Object.entries(vm.stored?.disks ?? {}));
  const entries: DiskMatch[] = diskEntriesOf(settings).map(([label, entry]) => ({ label, entry }));
  const open = new Set(entries.filter(({ label }) => !recorded.has(label)));
  // A first-class disk belongs to something else, such as Kubernetes.
  const free = new Set(disks.filter((disk) => disk.recordedAs === undefined && !disk.device.at('vDiskId')));
  const found = new Map<DiskMatch, Disk>();
  for (const rule of rulesFor(vm, disks))
    for (const match of open) {
      const [disk, another] = [...free].filter((one) => rule(match, one));
      if (!disk || another || [...open].some((rival) => rival !== match && rule(rival, disk))) continue;
      found.set(match, disk);
      open.delete(match);
      free.delete(disk);
    }
  return entries.map((match) => {
    const position = recorded.get(match.label);
    const disk = found.get(match) ?? disks.find((one) => one.position === position);
    if (disk || vm.stored?.owed?.some(({ label }) => label === match.label)) return { ...match, disk };
    if (position !== undefined)
      return { ...match, doubt: `the VM had this disk at ${position}, and has none there now` };
    const candidates = [...free].filter((one) =>
      vm.stored?.sourceDisks ? byLabel(match, one) || bySize(match, one) : !one.isFromSource,
    );
    if (candidates.length === 0) return match;
    const named = candidates.map(({ device }) => describeDisk(device)).join(', ');
    return { ...match, doubt: `nothing shows whether this entry stands for one of ${named}` };
  });
}
