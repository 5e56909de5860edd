import { isDeepStrictEqual } from 'node:util';
import type { FreeMapping, MountFields } from 'cloudctl/driver';
import { toObject, type JsonObject } from '../create/json.ts';
import type { VmSettings } from '../settings/vm.ts';
import { MOUNT_FIELDS, mountOf, whyNoDataVolume } from '../settings/volumes.ts';

// The entries of `block_device_mapping_v2`, as far as cloudctl has to understand them.

/** From this microversion Nova shows the tag of an attached volume. */
export const FIRST_SHOWING_TAGS = 70;

const NOVA_TRUE = /^(?:true|1|on|yes)$/i;

export interface Entry extends MountFields {
  /** Its place in the list, from 1. */
  readonly position: number;
  /** What Nova is told of it. */
  readonly device: JsonObject;
  readonly source: unknown;
  /** The id of the volume, snapshot or image that is its source. */
  readonly sourceId: string | undefined;
  /** In GB. A volume that is made from a snapshot may have none given. */
  readonly size: number | undefined;
  /** It is a volume, and not the boot volume. */
  readonly isData: boolean;
  /** Nova makes a volume for it. */
  readonly isNew: boolean;
  /** Its volume outlives the server. */
  readonly stays: boolean;
  /**
   * The device tag that singles its volume out, if source and size do not. No other entry is given one, since a host
   * that cannot tag devices fails the build.
   */
  readonly tag?: string;
}

export function novaDevice(mapping: FreeMapping): JsonObject {
  const fields = Object.entries(toObject(mapping));
  return Object.fromEntries(fields.filter(([field]) => !MOUNT_FIELDS.includes(field)));
}

function entryOf(mapping: FreeMapping, index: number): Entry {
  const device = novaDevice(mapping);
  const { source_type: source, uuid } = device;
  return {
    ...mountOf(mapping),
    position: index + 1,
    device,
    source,
    sourceId: typeof uuid === 'string' ? uuid.toLowerCase() : undefined,
    size: Number(device['volume_size']) || undefined,
    isData: whyNoDataVolume(mapping) === undefined,
    isNew: device['destination_type'] === 'volume' && source !== 'volume' && !device['no_device'],
    stays: !NOVA_TRUE.test(String(device['delete_on_termination'])),
  };
}

export function isNewData({ isNew, isData }: Entry): boolean {
  return isNew && isData;
}

/** Its volume has to be found again: to be mounted, or to be attached to the VM's next server. */
export function needsLabel(entry: Entry): boolean {
  return isNewData(entry) && (entry.stays || entry.mount !== undefined);
}

/** Nova is asked for the same thing twice, so until they are used, either volume serves either entry. */
export function areTwins(a: Entry, b: Entry): boolean {
  return isDeepStrictEqual(a.device, b.device);
}

function mayLookAlike(a: Entry, b: Entry): boolean {
  return a.sourceId === b.sourceId && (a.size ?? b.size) === (b.size ?? a.size);
}

export function entriesIn(settings: Partial<VmSettings>): Entry[] {
  const entries = (settings.block_device_mapping_v2 ?? []).map(entryOf);
  return entries.map((entry) => {
    const hasLookalike =
      (settings.boot_from_volume === true &&
        entry.source === 'image' &&
        entry.size === settings.volume_size) ||
      entries.some((other) => other.isNew && mayLookAlike(entry, other) && !areTwins(entry, other));
    if (!needsLabel(entry) || !hasLookalike) return entry;
    const { tag } = entry.device;
    return { ...entry, tag: typeof tag === 'string' ? tag : `cloudctl-${entry.position}` };
  });
}

/** The entry that makes the boot volume, if one does. */
export function bootEntryIn(entries: readonly Entry[]): Entry | undefined {
  return entries.find(({ isNew, isData }) => isNew && !isData);
}

/** The entries that name an existing volume which is not among these. */
export function unattachedEntries(entries: readonly Entry[], attached: readonly { id: string }[]): Entry[] {
  return entries.filter(
    ({ source, sourceId, device }) =>
      source === 'volume' && !device['no_device'] && !attached.some(({ id }) => id === sourceId),
  );
}

export function describeEntry({ position }: Entry): string {
  return `entry ${position} of block_device_mapping_v2`;
}
