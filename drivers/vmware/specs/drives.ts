// Disks and CD drives.
import { CloudError } from 'cloudctl/driver';
import type { Entity } from '../inventory/tree.ts';
import type { KeptDisk } from '../marks.ts';
import type { CdSettings, DiskSettings } from '../settings/devices.ts';
import { edited, typed, type Struct, type Typed } from '../soap/request.ts';
import type { Value } from '../soap/value.ts';
import type { DeviceHeader, Slot } from './controllers.ts';

const KB_PER_GB = 1024 * 1024;
/** A size that is not a whole number of MB may be rounded. */
const SLACK_KB = 1024;

export function kilobytes(gigabytes: number): number {
  return Math.trunc(gigabytes * KB_PER_GB);
}

export function sizeText(inKilobytes: number): string {
  return `${Number((inKilobytes / KB_PER_GB).toFixed(3))} GB`;
}

export function isAbout(inKilobytes: number, gigabytes: number): boolean {
  return Math.abs(kilobytes(gigabytes) - inKilobytes) < SLACK_KB;
}

export function hasSize(disk: Value, gigabytes: number): boolean {
  return isAbout(disk.at('capacityInKB')?.number ?? 0, gigabytes);
}

/** Why a disk of this mode is not to be mounted, if it is not. */
export function whyNotMountable(mode: string | undefined): string | undefined {
  return mode?.endsWith('nonpersistent')
    ? `it cannot have a 'mount', because its mode is ${mode}, which discards all that was written at each power-off`
    : undefined;
}

export function editedDisk(
  device: Value,
  { size, mode, mount, ignored }: DiskSettings,
  linked: boolean,
): Typed | undefined {
  // salt-cloud reads the mode only of a disk that exists, and refuses an unknown one there.
  if (ignored['mode']) throw new CloudError(`its mode cannot be set, because ${ignored['mode']}`);
  const has = device.at('capacityInKB')?.number ?? 0;
  const backing = device.at('backing');
  const refusal = mount && whyNotMountable(mode ?? backing?.at('diskMode')?.text);
  if (refusal) throw new CloudError(refusal);
  const wanted = size === undefined ? has : kilobytes(size);
  if (wanted < has)
    throw new CloudError(`it has ${sizeText(has)} in the source, and cannot shrink to ${size}`);
  if (wanted > has && linked) throw new CloudError('the disk of a linked clone cannot grow');
  const keepsMode = mode === undefined || mode === backing?.at('diskMode')?.text;
  if (wanted === has && keepsMode) return undefined;
  return edited(device, {
    backing: backing && edited(backing, { diskMode: mode }),
    ...(wanted > has && { capacityInKB: wanted, capacityInBytes: wanted * 1024 }),
  });
}

/** With an empty `fileName`, vSphere names the file and puts it beside the VM's others. */
export function diskFile(vmName: string, label: string, store: Entity | undefined): Struct {
  return store
    ? { fileName: `[${store.name}] ${vmName}/${label}.vmdk`, datastore: store.ref }
    : { fileName: '' };
}

export function existingDisk(
  header: DeviceHeader,
  slot: Slot,
  kept: KeptDisk,
  mode: string = 'persistent',
): Typed {
  const backing = typed('VirtualDiskFlatVer2BackingInfo', { fileName: kept.file, diskMode: mode });
  return typed('VirtualDisk', { ...header, backing, ...slot, capacityInKB: kept.kilobytes });
}

export function newDisk(header: DeviceHeader, slot: Slot, file: Struct, settings: DiskSettings): Typed {
  const { size, mode = 'persistent', thin_provision: thin = false, eagerly_scrub: eager = false } = settings;
  if (size === undefined) throw new CloudError('it is new, so it needs a size');
  const backing = typed('VirtualDiskFlatVer2BackingInfo', {
    ...file,
    diskMode: mode,
    thinProvisioned: thin,
    eagerlyScrub: eager,
  });
  return typed('VirtualDisk', { ...header, backing, ...slot, capacityInKB: kilobytes(size) });
}

function cdBacking({ iso_path: fileName, mode }: CdSettings): Typed {
  if (fileName !== undefined) return typed('VirtualCdromIsoBackingInfo', { fileName });
  return mode === 'atapi'
    ? typed('VirtualCdromRemoteAtapiBackingInfo', { deviceName: '' })
    : typed('VirtualCdromRemotePassthroughBackingInfo', { deviceName: '', exclusive: false });
}

export function editedCd(device: Value, settings: CdSettings): Typed | undefined {
  if (settings.device_type === undefined) return undefined;
  return typed(device.type, {
    key: device.at('key'),
    deviceInfo: device.at('deviceInfo'),
    backing: cdBacking(settings),
    connectable: device.at('connectable'),
    controllerKey: device.at('controllerKey'),
    unitNumber: device.at('unitNumber'),
  });
}

export function newCd(header: DeviceHeader, slot: Slot, settings: CdSettings): Typed {
  const connectable = { startConnected: true, allowGuestControl: true, connected: false };
  return typed('VirtualCdrom', { ...header, backing: cdBacking(settings), connectable, ...slot });
}
