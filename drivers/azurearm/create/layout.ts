import type { DataDisk, VirtualMachine } from '@azure/arm-compute';
import { idOf, parseId, sameId } from '../api/ids.ts';
import type { InterfaceSettings } from '../settings/vm.ts';
import type { Volume } from '../settings/volumes.ts';
import type { Request } from './local-inputs.ts';

// The names and numbers of a VM's parts, which are those that salt-cloud gave them.

const DEFAULT_DISK_GB = 100;
export const LARGEST_CACHED_GB = 4095;

/** The rule that `allow_ssh_from` makes. */
export const SSH_RULE = 'allow-ssh';

export type Named = Pick<Request, 'name' | 'settings'>;

export interface NicLayout {
  readonly name: string;
  /** The name of its IP configuration, and of its public address if it has one. */
  readonly ipName: string;
  /** The first NIC is the primary one. The others are from `additional_interfaces`. */
  readonly isFirst: boolean;
  readonly settings: InterfaceSettings;
}

export function nicsOf({ name: vm, settings }: Named): NicLayout[] {
  const { network, network_resource_group: group, additional_interfaces: others } = settings;
  const further = others.map((nic) => ({ ...nic, network, network_resource_group: group }));
  return [settings, ...further].map((nic, index) => {
    const name = nic.iface_name ?? `${vm}-iface${index}`;
    return { name, ipName: `${name}-ip`, isFirst: index === 0, settings: nic };
  });
}

/** salt-cloud counts `image` and `attach` even with no value. Here they do not, since an unset variable leaves them so too. */
function createOptionOf(volume: Volume): 'Attach' | 'FromImage' | 'Empty' {
  if (volume.image !== undefined && volume.image !== false) return 'FromImage';
  const attaches = Boolean(volume.attach) || volume.managed_disk?.id !== undefined;
  return attaches ? 'Attach' : (volume.create_option ?? 'Empty');
}

/** What decides whether the host can cache a disk. */
interface DiskTraits {
  readonly type: string | undefined;
  readonly size: number | undefined;
  readonly isShared?: boolean;
}

export function isForDataOnly(type: string | undefined): boolean {
  return type === 'UltraSSD_LRS' || type === 'PremiumV2_LRS';
}

function whyUncacheable({ type, size = 0, isShared }: DiskTraits): string | undefined {
  if (isForDataOnly(type)) return `is ${type}`;
  if (size > LARGEST_CACHED_GB) return `is larger than ${LARGEST_CACHED_GB} GB`;
  return isShared ? 'is shared' : undefined;
}

export function cachingOf(volume: Volume, traits: DiskTraits): DataDisk['caching'] {
  return (
    volume.caching ?? volume.host_caching ?? (whyUncacheable(traits) === undefined ? 'ReadOnly' : 'None')
  );
}

/** Follows the disk's name in a message. */
export function cachingProblem(caching: DataDisk['caching'], traits: DiskTraits): string | undefined {
  const why = whyUncacheable(traits);
  return why === undefined || caching === 'None'
    ? undefined
    : `${why}, so Azure allows it only caching: None`;
}

export function sizeOf(volume: Volume): number | undefined {
  return volume.disk_size_gb ?? volume.logical_disk_size_in_gb ?? volume.size;
}

function dataDisk(volume: Volume, name: string, lun: number, idFor: (name: string) => string): DataDisk {
  const createOption = createOptionOf(volume);
  const size = sizeOf(volume);
  const type = volume.type ?? volume.managed_disk?.storage_account_type;
  const id =
    createOption === 'Attach'
      ? idFor(volume.managed_disk?.id ?? (typeof volume.attach === 'string' ? volume.attach : name))
      : undefined;
  return {
    lun,
    name: id === undefined ? name : parseId(id).name,
    createOption,
    diskSizeGB: size ?? (createOption === 'Empty' ? DEFAULT_DISK_GB : undefined),
    caching: cachingOf(volume, { type, size }),
    deleteOption: volume.delete_option,
    writeAcceleratorEnabled: volume.write_accelerator_enabled,
    managedDisk: {
      id,
      storageAccountType: type,
      diskEncryptionSet: volume.managed_disk?.disk_encryption_set,
    },
  };
}

/**
 * One disk for each volume. Its LUN is its position, or the next free one if another disk or the image has that. A volume
 * that is from the image stands for the image's disk at its position, or else for the first that no other volume has.
 */
export function dataDisksOf(
  { name: vm, settings }: Named,
  subscription: string,
  imageLuns: readonly number[] = [],
): DataDisk[] {
  const taken = new Set(settings.volumes.flatMap(({ lun }) => lun ?? []));
  const lunFor = (volume: Volume, position: number): number => {
    const unclaimed =
      createOptionOf(volume) === 'FromImage' ? imageLuns.filter((lun) => !taken.has(lun)) : [];
    if (unclaimed.length > 0) return unclaimed.includes(position) ? position : Math.min(...unclaimed);
    let lun = position;
    while (taken.has(lun) || imageLuns.includes(lun)) lun++;
    return lun;
  };
  return settings.volumes.map((volume, index) => {
    const lun = volume.lun ?? lunFor(volume, index);
    taken.add(lun);
    return dataDisk(volume, volume.name ?? `${vm}-datadisk${index}`, lun, (name) =>
      idOf(subscription, settings.resource_group, 'disk', name),
    );
  });
}

export interface VolumeOnVm {
  readonly volume: Volume;
  readonly wanted: DataDisk;
  /** As the VM shows it, if the VM has it. */
  readonly disk: DataDisk | undefined;
}

/** Finds each volume's disk on a VM that exists. A disk from the image goes by its LUN, since Azure may have chosen its name. */
export function volumesOn({ storageProfile }: VirtualMachine, named: Named): VolumeOnVm[] {
  const disks = storageProfile?.dataDisks ?? [];
  const ofImage = disks.filter(({ createOption }) => createOption === 'FromImage');
  const imageLuns = ofImage.map(({ lun }) => lun);
  return dataDisksOf(named, '', imageLuns).map((wanted, index) => ({
    volume: named.settings.volumes[index] ?? {},
    wanted,
    disk:
      wanted.createOption === 'FromImage'
        ? ofImage.find(({ lun }) => lun === wanted.lun)
        : disks.find(({ name }) => sameId(name, wanted.name)),
  }));
}

export function isDefaultDiskName(vm: string, disk: string): boolean {
  return /^(.*)-datadisk\d+$/.exec(disk)?.[1] === vm;
}

export function securityGroupName(vm: string): string {
  return `${vm}-nsg`;
}

/** This follows Azure's own pattern. Choosing the name here lets a failed create find the disk again. */
export function osDiskName(vm: string, attempt: string): string {
  return `${vm.slice(0, 38)}_OsDisk_1_${attempt.replaceAll('-', '')}`;
}
