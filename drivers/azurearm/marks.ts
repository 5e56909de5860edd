import type { Mark, VmRequest } from 'cloudctl/driver';
import { partsOf } from './api/ids.ts';
import type { VmSettings } from './settings/vm.ts';

// cloudctl's tags. Each set names the VM it is for, so that a copy made with its tags does not inherit it.

const FORMAT_VERSION = '1';
const TAGS = {
  version: 'cloudctl-format',
  owner: 'cloudctl-vm',
  profile: 'cloudctl-profile',
  minion: 'cloudctl-minion',
  key: 'cloudctl-key',
  off: 'cloudctl-off',
  attempt: 'cloudctl-attempt',
  unfinished: 'cloudctl-unfinished',
} as const;

export const TAG_NAMES: readonly string[] = Object.values(TAGS);

export type Tags = Readonly<Record<string, string>>;

function ownerOf(vmId: string | undefined): string {
  const { group, name } = partsOf(vmId);
  return `${group}/${name}`.toLowerCase();
}

/** For a NIC, address or security group that cloudctl makes for this VM, and may therefore delete with it. */
export function ownerTags(vmId: string): Tags {
  return { [TAGS.version]: FORMAT_VERSION, [TAGS.owner]: ownerOf(vmId) };
}

export function belongsTo(tags: Tags | undefined, vmId: string | undefined): boolean {
  return tags?.[TAGS.version] === FORMAT_VERSION && tags[TAGS.owner] === ownerOf(vmId);
}

/** `attempt` tells the VM that one create made from a namesake that another made at the same moment. */
export function markTags(vmId: string, mark: Mark, attempt: string): Tags {
  return {
    ...ownerTags(vmId),
    [TAGS.profile]: mark.profile,
    [TAGS.attempt]: attempt,
    ...(mark.minionId === undefined ? {} : { [TAGS.minion]: mark.minionId }),
    ...(mark.unfinished ? { [TAGS.unfinished]: 'true' } : {}),
  };
}

export function markOf(tags: Tags | undefined, vmId: string | undefined): Mark | undefined {
  const profile = tags?.[TAGS.profile];
  if (!tags || profile === undefined || !belongsTo(tags, vmId)) return undefined;
  const key = tags[TAGS.key];
  return {
    profile,
    minionId: tags[TAGS.minion],
    keys: key === undefined ? undefined : [key],
    unfinished: TAGS.unfinished in tags,
  };
}

const CLEANUP_SETTINGS = [
  'cleanup_disks',
  'cleanup_vhds',
  'cleanup_data_disks',
  'cleanup_interfaces',
] as const;

/** The cleanup that a map node turns off. It must hold even for a destroy that is not given the map. */
export function optOutTags({ settings, overridden }: VmRequest<VmSettings>): Tags {
  const off = CLEANUP_SETTINGS.filter((name) => overridden.includes(name) && settings[name] === false);
  return off.length === 0 ? {} : { [TAGS.off]: off.join(' ') };
}

export function optOutsOf(tags: Tags | undefined): Partial<VmSettings> {
  const off = tags?.[TAGS.off]?.split(' ') ?? [];
  return Object.fromEntries(
    CLEANUP_SETTINGS.filter((name) => off.includes(name)).map((name) => [name, false]),
  );
}

export function isFromAttempt(tags: Tags | undefined, attempt: string): boolean {
  return tags?.[TAGS.attempt] === attempt;
}

export function finishedTags(tags: Tags, key: string | undefined): Tags {
  const rest = Object.entries(tags).filter(([name]) => name !== TAGS.unfinished);
  return Object.fromEntries(key === undefined ? rest : [...rest, [TAGS.key, key]]);
}
