// The volume of each entry of `volumes`: a new one, one that a destroy has kept, or one that the entry names.
import { createHash } from 'node:crypto';
import { CloudError, SettingError, type AttachedDisk } from 'cloudctl/driver';
import type { Hypervisor } from '../hypervisor.ts';
import { disksOf, type Disk, type Vm } from '../machine.ts';
import { entryOf, type DataDisk, type VmSettings } from '../settings.ts';
import { bytesOf, sizeText, type Volume } from '../storage.ts';
import type { Element } from '../xml.ts';

export interface ResolvedDisk {
  readonly role: 'data' | 'given';
  readonly entry: string;
  readonly name: string;
  readonly capacity: number;
  readonly existing: Volume | undefined;
}

/** A VM's entries, and all else that their volumes depend on. */
export interface WantedDisks {
  readonly name: string;
  readonly site: string | undefined;
  readonly pool: string;
  readonly volumes: readonly DataDisk[];
  /** The domain that is destroyed first, so that its disks come free. */
  readonly replaced?: Vm | undefined;
  /** The entries that need no volume, since the VM has them. */
  readonly attached?: ReadonlySet<string>;
}

/** A volume has no metadata, so its name says which VM, entry and site it was made for. It is a stored format. */
const DATA_VOLUME = /^(.+)\.data-([\w-]+)\.cloudctl-([\da-f]*)\.qcow2$/;

export function isDataVolume(name: string): boolean {
  return DATA_VOLUME.test(name);
}

/** virtio passes on only 20 characters. */
export function serialOf(path: string): string {
  return createHash('sha256').update(path).digest('hex').slice(0, 20);
}

async function keptVolume(
  { storage, provider }: Hypervisor,
  vm: string,
  label: string,
  signal: AbortSignal,
): Promise<Volume | undefined> {
  const namesakes = await storage.volumes(
    signal,
    (name) => DATA_VOLUME.exec(name)?.slice(1, 3).join(' ') === `${vm} ${label}`,
  );
  const own: Volume[] = [];
  for (const volume of namesakes)
    if (await provider.isThisSite(DATA_VOLUME.exec(volume.name)?.[3] || undefined)) own.push(volume);
  if (own.length === 1 || namesakes.length === 0) return own[0];
  const paths = (own.length > 0 ? own : namesakes).map(({ path }) => path).join(' and ');
  const problem =
    own.length > 0
      ? `${paths} were both kept for ${vm}`
      : `${paths} was kept for a VM named ${vm} of another master or key store`;
  throw new SettingError(
    'volumes',
    `${problem}; to attach a volume, give its name as the entry's 'volume', and for a new disk, give the entry another 'name'`,
  );
}

async function resolveDisk(
  hypervisor: Hypervisor,
  wanted: WantedDisks,
  disk: DataDisk,
  entry: string,
  signal: AbortSignal,
): Promise<ResolvedDisk> {
  if (disk.volume !== undefined) {
    const existing = await hypervisor.storage.named('volumes', disk.volume, wanted.pool, signal);
    if (!existing) throw new SettingError('volumes', `no active pool has a volume '${disk.volume}'`);
    return { role: 'given', entry, name: existing.name, capacity: existing.capacity, existing };
  }
  const capacity = bytesOf(disk.size ?? 0);
  const existing = await keptVolume(hypervisor, wanted.name, entry, signal);
  const grow = wanted.replaced
    ? ', or run --update first, which enlarges it'
    : `, or run 'virsh vol-resize ${existing?.path} ${capacity}', and later grow its file system`;
  if (existing && existing.capacity !== capacity)
    throw new SettingError(
      'volumes',
      `the kept disk ${existing.name} has ${sizeText(existing.capacity)}, not ${sizeText(capacity)}; set the entry's size to that${capacity > existing.capacity ? grow : ''}`,
    );
  const name = existing?.name ?? `${wanted.name}.data-${entry}.cloudctl-${wanted.site ?? ''}.qcow2`;
  return { role: 'data', entry, name, capacity, existing };
}

/** An entry that has been renamed would get a blank disk, while its data is on the one with its old name. */
async function requireNoSpare(
  { storage, provider }: Hypervisor,
  { name: vm, volumes }: WantedDisks,
  disks: readonly ResolvedDisk[],
  signal: AbortSignal,
): Promise<void> {
  const blank = disks.find(({ existing }) => !existing);
  if (!blank) return;
  const entries = new Set(volumes.map(entryOf));
  const isSpare = (name: string): boolean => {
    const [, owner, label = ''] = DATA_VOLUME.exec(name) ?? [];
    return owner === vm && !entries.has(label) && !entries.has(name);
  };
  for (const { name, path } of await storage.volumes(signal, isSpare)) {
    const [, , label, site] = DATA_VOLUME.exec(name) ?? [];
    if (await provider.isThisSite(site))
      throw new SettingError(
        'volumes',
        `the data disk ${blank.entry} would be blank, while the kept disk ${path} has no entry; to use that one, give an entry "name: ${label}", and otherwise delete it with 'virsh vol-delete'`,
      );
  }
}

export async function resolveDataDisks(
  hypervisor: Hypervisor,
  wanted: WantedDisks,
  signal: AbortSignal,
): Promise<ResolvedDisk[]> {
  const disks = await Promise.all(
    wanted.volumes.flatMap((disk, index) => {
      const entry = entryOf(disk, index);
      return wanted.attached?.has(entry) ? [] : [resolveDisk(hypervisor, wanted, disk, entry, signal)];
    }),
  );
  await requireNoSpare(hypervisor, wanted, disks, signal);
  const existing = disks.flatMap((disk) => disk.existing ?? []);
  if (existing.length === 0) return disks;
  const [usersOf, volumes] = await Promise.all([
    hypervisor.usersOfVolumes(signal),
    hypervisor.storage.volumes(signal),
  ]);
  for (const volume of existing) {
    const user = usersOf(volume).find(({ name }) => name !== wanted.replaced?.name);
    if (user) throw new SettingError('volumes', `the disk ${volume.name} is attached to ${user.name}`);
    const overlay = volumes.find(({ backing }) => backing === volume.path);
    if (overlay)
      throw new SettingError(
        'volumes',
        `${overlay.name} is an overlay on the disk ${volume.name}, and may have newer data; merge it with 'qemu-img commit' and delete it, or name it as the entry's 'volume'`,
      );
  }
  return disks;
}

/** The domain's disk for each entry that cloudctl has attached. A snapshot changes a disk's file, but not its serial. */
export function attachedEntries({ stored }: Vm, xml: Element): Map<string, Disk> {
  const disks = disksOf(xml);
  const pairs = (stored?.disks ?? []).flatMap(({ entry, path }) => {
    const disk = disks.find(({ serial }) => serial === serialOf(path));
    return entry === undefined || !disk ? [] : [[entry, disk] as const];
  });
  return new Map(pairs);
}

/** In the guest, each is known by the serial that its domain gives it. */
export function attachedDisks(vm: Vm, { volumes }: VmSettings): AttachedDisk[] {
  return volumes.flatMap((disk, index) => {
    if (disk.mount === undefined) return [];
    const entry = entryOf(disk, index);
    const serial = attachedEntries(vm, vm.xml).get(entry)?.serial;
    if (serial === undefined)
      throw new CloudError(`it has no data disk ${entry} to mount at ${disk.mount}; --update attaches one`);
    const capacity = disk.size === undefined ? undefined : bytesOf(disk.size);
    return { ...disk, name: `the data disk ${entry}`, capacity, matches: (shown) => shown.serial === serial };
  });
}
