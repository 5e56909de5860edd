// Looks up all that a VM's settings name. This only reads, so a wrong name leaves nothing to undo.
import { existsSync } from 'node:fs';
import { localPath, SettingError } from 'cloudctl/driver';
import { XML } from '../domains.ts';
import type { Hypervisor } from '../hypervisor.ts';
import { disksOf, isOff, type Vm } from '../machine.ts';
import { readNamed } from '../rpc/daemon.ts';
import { DEFAULTS, type Request, type VmSettings } from '../settings.ts';
import { bytesOf, ONLY_ACTIVE, sizeText, type Pool, type Volume } from '../storage.ts';
import { all, textAt, type Element } from '../xml.ts';
import { resolveDataDisks, type ResolvedDisk } from './data-disks.ts';
import { readImageFile, sourceOf } from './image-file.ts';
import { isUnfinishedUpload } from './images.ts';

export interface Base {
  readonly xml: Element;
  /** The disks that a clone needs its own copy of, by their targets. It shares the others. */
  readonly disks: ReadonlyMap<string, Volume>;
  /** The target of its seed, if cloudctl gave it one. The clone then gets its own. */
  readonly seed: string | undefined;
}

export interface Resolved {
  readonly pool: Pool;
  readonly base: Base | undefined;
  /** Only if `image` is the name of a volume. */
  readonly image: Volume | undefined;
  readonly dataDisks: readonly ResolvedDisk[];
}

/** Is given each problem. If it returns, the look-ups go on, so that one pass finds them all. */
type Report = (problem: SettingError) => void;

export function requireRoom({ disk_size: size }: Partial<VmSettings>, capacity: number): void {
  if (size !== undefined && bytesOf(size) < capacity)
    throw new SettingError(
      'disk_size',
      `'disk_size' is ${size}, but the disk that it starts from has ${sizeText(capacity)}`,
    );
}

async function resolveBase(
  { domains, storage }: Hypervisor,
  settings: VmSettings,
  name: string,
  signal: AbortSignal,
): Promise<Base> {
  const refusal = (message: string): SettingError => new SettingError('base_domain', message);
  const base = await domains.named(name, signal);
  if (!base) throw refusal(`there is no domain '${name}'`);
  if (base.halfMade) throw refusal(`'${name}' is half made`);
  if (!isOff(base))
    throw refusal(`'${name}' is running, so a copy of its disks would be damaged; shut it down`);
  const xml = await domains.xmlOf(base.ref, XML.atNextStart | XML.withSecrets, signal);
  const disks = new Map<string, Volume>();
  for (const disk of disksOf(xml)) {
    if (disk.isReadOnly || all(disk.xml, 'shareable').length > 0 || all(disk.xml, 'source').length === 0)
      continue;
    const volume = await storage.volumeOf(disk, signal);
    if (!volume)
      throw refusal(`the disk ${disk.target} of '${name}' is in no active pool, so it cannot be copied`);
    // A guest can write anything at the start of a raw disk, so the format that its pool has guessed does not count.
    const format = textAt(disk.xml, 'driver@type') ?? 'raw';
    if (format !== volume.format || !['qcow2', 'raw'].includes(format))
      throw refusal(
        `the disk ${disk.target} of '${name}' must be qcow2 or raw; its domain says ${format}, and its pool ${volume.format}`,
      );
    if (disks.size === 0) requireRoom(settings, volume.capacity);
    disks.set(disk.target, volume);
  }
  const seed = base.stored?.disks.find(({ role }) => role === 'seed');
  return { xml, disks, seed: seed && disksOf(xml).find(({ path }) => path === seed.path)?.target };
}

async function resolveImage(
  hypervisor: Hypervisor,
  settings: VmSettings,
  signal: AbortSignal,
): Promise<Volume | undefined> {
  const refusal = (message: string): SettingError => new SettingError('image', message);
  const source = sourceOf(settings, hypervisor.provider);
  if (source.kind === 'file') requireRoom(settings, readImageFile(source.path).capacity);
  if (source.kind !== 'volume') return undefined;
  const { name } = source;
  const volume = await hypervisor.storage.named('image', name, settings.pool ?? DEFAULTS.pool, signal);
  if (!volume) {
    const isLocal = existsSync(localPath(name, hypervisor.provider));
    throw refusal(
      `no active pool has a volume '${name}'; ${isLocal ? `for the local file, write ./${name}` : '--list-images shows those that there are'}`,
    );
  }
  if (!['qcow2', 'raw'].includes(volume.format) || isUnfinishedUpload(volume))
    throw refusal(`the volume '${name}' is not a whole qcow2 or raw image`);
  const writer = (await hypervisor.usersOfVolumes(signal))(volume).find(({ canWrite }) => canWrite);
  if (writer)
    throw refusal(
      `'${name}' is a disk of ${writer.name}, which may change it; to clone that domain, name it in base_domain`,
    );
  requireRoom(settings, volume.capacity);
  return volume;
}

async function checkNetworks(
  { daemon }: Hypervisor,
  { networks, base_domain: base }: VmSettings,
  signal: AbortSignal,
): Promise<void> {
  const wanted =
    networks?.flatMap(({ network }) => network ?? []) ?? (base === undefined ? [DEFAULTS.network] : []);
  if (wanted.length === 0) return;
  const active = (await daemon.call('listNetworks', [1, ONLY_ACTIVE], signal))
    .list(readNamed)
    .map(([name]) => name);
  const missing = wanted.find((name) => !active.includes(name));
  if (missing === undefined) return;
  const others = active.length > 0 ? `there is ${active.join(', ')}, and ` : '';
  throw new SettingError(
    'networks',
    `there is no active network '${missing}'; ${others}'virsh net-start' starts one`,
  );
}

/** `domain` is the VM's own XML, or its base's. A blank domain gets libvirt's default type of machine. */
export async function checkHardware(
  hypervisor: Hypervisor,
  { memory = 0, num_cpus: cpus = 0 }: VmSettings,
  domain: Element | undefined,
  signal: AbortSignal,
): Promise<void> {
  const host = await hypervisor.capabilities(signal);
  if (memory > host.memory)
    throw new SettingError('memory', `'memory' is ${memory} MB, and the hypervisor has ${host.memory} MB`);
  const most = host.mostCpus.get(domain ? textAt(domain, 'os/type@machine') : 'pc') ?? Infinity;
  if (cpus > most)
    throw new SettingError('num_cpus', `'num_cpus' is ${cpus}, and its type of machine can have ${most}`);
}

/** It gives nothing if it has reported that there is no pool. */
export async function resolveVm(
  hypervisor: Hypervisor,
  vm: Request,
  report: Report,
  signal: AbortSignal,
  replaced?: Vm,
): Promise<Resolved | undefined> {
  const { settings } = vm;
  const { storage } = hypervisor;
  const reported = (error: unknown): undefined => {
    if (!(error instanceof SettingError)) throw error;
    report(error);
  };
  const name = settings.base_domain;
  const base =
    name === undefined ? undefined : await resolveBase(hypervisor, settings, name, signal).catch(reported);
  const image =
    name === undefined ? await resolveImage(hypervisor, settings, signal).catch(reported) : undefined;
  await checkNetworks(hypervisor, settings, signal).catch(reported);
  await checkHardware(hypervisor, settings, base?.xml, signal).catch(reported);
  const [first] = base?.disks.values() ?? [];
  const ofBase = (await storage.pools(signal)).find(
    (pool) => pool.name === first?.pool && pool.directory !== undefined,
  );
  const pool = await storage
    .poolForDisks(settings.pool ?? ofBase?.name ?? DEFAULTS.pool, signal)
    .catch(reported);
  if (!pool) return undefined;
  const wanted = { name: vm.name, site: vm.mark.site, pool: pool.name, volumes: settings.volumes, replaced };
  const dataDisks = await resolveDataDisks(hypervisor, wanted, signal).catch(reported);
  return { pool, base, image, dataDisks: dataDisks ?? [] };
}
