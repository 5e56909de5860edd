import type { Volume } from '../api/resources.ts';
import type { Metadata } from '../marks.ts';
import { isNewData, type Entry } from './entries.ts';

// cloudctl's keys in a volume's metadata, which say whose it is. They are a stored format.

export const LABEL_KEYS = {
  volume: 'cloudctl-volume',
  vm: 'cloudctl-vm',
  site: 'cloudctl-site',
  entry: 'cloudctl-entry',
  mount: 'cloudctl-mount',
  carried: 'cloudctl-carried',
} as const;

/** Cinder takes no longer value. */
const LONGEST_VALUE = 255;

/** It stands for the id in the request that makes a volume, so that the volume is never without a label. */
export const NO_ID_YET = 'new';

export const CARRIED: Metadata = { [LABEL_KEYS.carried]: 'true' };

export interface Owner {
  readonly vm: string;
  /** A server that salt-cloud made does not say. */
  readonly site: string | undefined;
}

function mountValue({ mount = '' }: Entry): string {
  return mount.length > LONGEST_VALUE ? '' : mount;
}

export function labelFor({ id }: Pick<Volume, 'id'>, entry: Entry, { vm, site }: Owner): Metadata {
  return {
    [LABEL_KEYS.volume]: id,
    [LABEL_KEYS.vm]: vm,
    ...(site !== undefined && { [LABEL_KEYS.site]: site }),
    [LABEL_KEYS.entry]: String(entry.position),
    [LABEL_KEYS.mount]: mountValue(entry),
  };
}

/** It stays true of a volume whose `cloudctl-vm` somebody has unset. A copy has another id, so its label does not count. */
export function isLabelled({ id, metadata }: Volume): boolean {
  return metadata[LABEL_KEYS.volume] === id || metadata[LABEL_KEYS.volume] === NO_ID_YET;
}

/** A replacement or an update has meant it for the VM, so it is attached even for an entry with `delete_on_termination`. */
export function isCarried({ metadata }: Volume): boolean {
  return metadata[LABEL_KEYS.carried] === 'true';
}

export function withMetadata(volume: Volume, metadata: Metadata): Volume {
  return { ...volume, metadata: { ...volume.metadata, ...metadata } };
}

/** The command by which an operator says whose a volume is. */
export function labelCommand(vm: string, { position }: Entry): string {
  const label = [`${LABEL_KEYS.volume}=ID`, `${LABEL_KEYS.vm}=${vm}`, `${LABEL_KEYS.entry}=${position}`];
  return `\`openstack volume set --property ${label.join(' --property ')} ID\``;
}

export function isLabelledFor(volume: Volume, vm: string): boolean {
  return isLabelled(volume) && volume.metadata[LABEL_KEYS.vm] === vm;
}

export function hasMountOf(entry: Entry, { metadata }: Volume): boolean {
  return mountValue(entry) !== '' && metadata[LABEL_KEYS.mount] === mountValue(entry);
}

/** The entry that a labelled volume belongs to. The mount comes first, so that the list can be reordered. */
export function entryOfLabel(volume: Volume, entries: readonly Entry[]): Entry | undefined {
  const own = entries.filter(isNewData);
  return (
    own.find((entry) => hasMountOf(entry, volume)) ??
    own.find(({ position }) => volume.metadata[LABEL_KEYS.entry] === String(position))
  );
}
