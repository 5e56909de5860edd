// The files that a new VM will have, and their sizes.
import type { Entity } from '../inventory/tree.ts';
import { staysOff, type VmSettings } from '../settings/vm.ts';
import type { Ref, Value } from '../soap/value.ts';
import { labelOf } from '../specs/controllers.ts';
import { kilobytes } from '../specs/drives.ts';
import type { Source } from './source.ts';

/** One file of a VM. */
export interface PlannedFile {
  /** A datastore, or a datastore cluster in which Storage DRS chooses. */
  readonly on: Ref;
  /** Its size once it is full. */
  readonly bytes: number;
  /** It takes its full size from the start, if the datastore supports thick disks. */
  readonly thick: boolean;
  /** The datastore of the disk that it is a copy of. */
  readonly from?: Ref | undefined;
  /** The setting that puts it there. */
  readonly setting: string;
}

function datastoreOf(disk: Value): Ref | undefined {
  return disk.at('backing.datastore')?.ref;
}

/** The copy of a delta disk or of a mapped LUN may be thin, so neither counts. */
function isThick(backing: Value | undefined): boolean {
  return (
    backing?.type === 'VirtualDiskFlatVer2BackingInfo' &&
    backing.at('thinProvisioned')?.flag === false &&
    !backing.at('parent')
  );
}

/** The room that comes free when these disks are deleted, as files of a negative size. A thin disk may hold nothing. */
export function freedFiles(disks: readonly Value[]): PlannedFile[] {
  return disks.flatMap((disk) => {
    const on = datastoreOf(disk);
    const bytes = -1024 * (disk.at('capacityInKB')?.number ?? 0);
    return on && isThick(disk.at('backing')) ? { on, bytes, thick: true, setting: 'datastore' } : [];
  });
}

/** `target` is where `datastore` leads, and `datastores` where new disks go, by label. A file whose place is not known is left out. */
export function plannedFiles(
  settings: VmSettings,
  source: Source | undefined,
  target: Ref | undefined,
  datastores: ReadonlyMap<string, Entity>,
  kept: ReadonlySet<string>,
): PlannedFile[] {
  const disks = source?.devices.filter(({ type }) => type === 'VirtualDisk') ?? [];
  const wanted = new Map(Object.entries((!settings.instant_clone && settings.devices?.disk) || {}));
  const [first, ...others] = disks.map(datastoreOf);
  const home = target ?? (others.every((other) => other?.key === first?.key) ? first : undefined);
  const setting = target ? 'datastore' : 'clonefrom';
  const mayShare = ![undefined, 'moveAllDiskBackingsAndDisallowSharing'].includes(
    settings.snapshot?.disk_move_type,
  );

  // Linked and instant clones begin with empty deltas.
  const copies = (settings.instant_clone || source?.snapshot ? [] : disks).map((disk) => {
    const size = wanted.get(labelOf(disk))?.size;
    return {
      on: target ?? datastoreOf(disk),
      bytes: 1024 * (size === undefined ? (disk.at('capacityInKB')?.number ?? 0) : kilobytes(size)),
      thick: !mayShare && isThick(disk.at('backing')),
      from: datastoreOf(disk),
      setting,
    };
  });
  const added = [...wanted]
    .filter(([label]) => !kept.has(label) && !disks.some((disk) => labelOf(disk) === label))
    .map(([label, { size = 0, thin_provision: thin }]) => ({
      on: datastores.get(label)?.ref ?? home,
      bytes: 1024 * kilobytes(size),
      thick: !thin,
      setting: datastores.has(label) ? 'devices' : setting,
    }));
  // A reservation makes the swap file smaller, and a cluster may keep it elsewhere.
  const megabytes = (settings.instant_clone ? undefined : settings.memory) ?? source?.memory ?? 0;
  const swap = { on: home, bytes: staysOff(settings) ? 0 : megabytes * 2 ** 20, thick: false, setting };
  return [...copies, ...added, swap].flatMap(({ on, ...file }) =>
    on && file.bytes > 0 ? { on, ...file } : [],
  );
}
