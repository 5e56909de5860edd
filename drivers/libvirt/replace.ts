// Which of a domain's disks its replacement gets, and whether that would leave data behind.
import { posix } from 'node:path';
import { SettingError } from 'cloudctl/driver';
import { resolveDataDisks, serialOf } from './create/data-disks.ts';
import type { Hypervisor } from './hypervisor.ts';
import { disksOf, systemDiskOf, type Disk, type Vm } from './machine.ts';
import { DEFAULTS, type VmSettings } from './settings.ts';
import type { Volume } from './storage.ts';
import { all, textAt } from './xml.ts';

/** The name of the pool for the data disks of a domain that exists. */
export async function poolOfDisks(
  { storage }: Hypervisor,
  vm: Vm,
  { pool, base_domain: base }: Partial<VmSettings>,
  signal: AbortSignal,
): Promise<string> {
  const system = pool === undefined && base !== undefined && systemDiskOf(vm.xml);
  const volume = system ? await storage.volumeOf(system, signal) : undefined;
  const own = (await storage.pools(signal)).find(({ name, directory }) => name === volume?.pool && directory);
  return pool ?? own?.name ?? DEFAULTS.pool;
}

/** The names of the disks, other than the system disk, that may hold data and are none of these volumes. */
async function leftOver(
  { storage }: Hypervisor,
  { xml }: Vm,
  accounted: readonly Volume[],
  signal: AbortSignal,
): Promise<string[]> {
  const directories = new Set((await storage.pools(signal)).map(({ directory }) => directory));
  const nameOf = async (disk: Disk): Promise<string | never[]> => {
    const volume = await storage.volumeOf(disk, signal);
    if (volume) return accounted.some(({ path }) => path === volume.path) ? [] : volume.name;
    const isDeleted = disk.path !== undefined && directories.has(posix.dirname(disk.path));
    return isDeleted ? [] : (disk.path ?? textAt(disk.xml, 'source@name') ?? disk.target);
  };
  const disks = disksOf(xml).filter(
    (disk) =>
      !disk.isReadOnly && all(disk.xml, 'source').length > 0 && disk.target !== systemDiskOf(xml)?.target,
  );
  return (await Promise.all(disks.map(nameOf))).flat();
}

/** The names of the volumes that a create with these settings will attach. It throws a `SettingError` if data is at risk. */
export async function disksToHandOver(
  hypervisor: Hypervisor,
  vm: Vm,
  settings: Partial<VmSettings>,
  going: readonly Volume[],
  signal: AbortSignal,
): Promise<string[]> {
  const pool = await poolOfDisks(hypervisor, vm, settings, signal);
  const wanted = { name: vm.name, site: vm.mark?.site, pool, volumes: settings.volumes ?? [], replaced: vm };
  const disks = await resolveDataDisks(hypervisor, wanted, signal);
  const taken = disks.flatMap(({ existing }) => existing ?? []);
  for (const { name, path } of taken) {
    if (going.some((volume) => volume.path === path))
      throw new SettingError('volumes', `${name} is deleted with the old VM, so it cannot be a data disk`);
    // The overlay of an external snapshot need not be in any pool.
    const inUse = disksOf(vm.xml).find(({ serial }) => serial === serialOf(path))?.path ?? path;
    if (inUse !== path)
      throw new SettingError(
        'volumes',
        `the newer data of ${name} is in ${inUse}; merge it with 'virsh blockcommit'`,
      );
  }
  const blank = disks.find(({ existing }) => !existing);
  const [left] = blank ? await leftOver(hypervisor, vm, [...taken, ...going], signal) : [];
  if (blank && left !== undefined)
    throw new SettingError(
      'volumes',
      `the data disk ${blank.entry} would be blank, while the old VM's disk ${left} has no entry; name that as an entry's 'volume', or add the blank disk with --update first`,
    );
  return taken.map(({ name }) => name);
}
