import type { DataDisk, ResourceSku, VirtualMachine } from '@azure/arm-compute';
import { SettingError, type Context } from 'cloudctl/driver';
import { collect } from '../api/pages.ts';
import type { Account } from '../create/account.ts';
import type { Image } from '../create/images.ts';
import type { ResolvedVm } from '../create/resolve.ts';
import { normalLocation } from '../settings/shared.ts';

/** What a VM asks of its size. */
export interface SizeNeeds {
  readonly size: string;
  readonly location: string | undefined;
  readonly zone: string | undefined;
  readonly image: Pick<Image, 'generation' | 'architecture' | 'diskControllers'> | undefined;
  readonly osDiskType: string | undefined;
  readonly dataDisks: readonly DataDisk[];
  /** How many of those the image adds to the volumes. */
  readonly imageDisks: number;
  readonly nics: readonly { readonly isAccelerated: boolean | undefined }[];
  readonly isSpot: boolean;
  readonly hasTrustedLaunch: boolean;
}

export function needsOf({ vm: { settings }, location, image, nics, dataDisks }: ResolvedVm): SizeNeeds {
  return {
    size: settings.size,
    location,
    zone: settings.zone,
    image,
    osDiskType: settings.os_disk_type,
    dataDisks,
    imageDisks: dataDisks.length - settings.volumes.length,
    nics: nics.map((nic) => ({ isAccelerated: nic.settings.accelerated_networking })),
    isSpot: settings.priority === 'Spot',
    hasTrustedLaunch: settings.security_type === 'TrustedLaunch',
  };
}

function includes(locations: readonly string[] | undefined, location: string): boolean {
  return locations?.some((other) => normalLocation(other) === location) ?? false;
}

function isPremium(diskType: string | undefined): boolean {
  return diskType?.startsWith('Premium') ?? false;
}

function wordsOf(list: string): string[] {
  return list.toLowerCase().split(/\s*,\s*/);
}

/** Whether two lists such as `SCSI, NVMe` are both stated, and have nothing in common. */
function areDisjoint(one: string | undefined, other: string | undefined): boolean {
  if (!one || !other) return false;
  return !wordsOf(one).some((word) => wordsOf(other).includes(word));
}

export function capabilityOf({ capabilities }: ResourceSku, name: string): string | undefined {
  return capabilities?.find((capability) => capability.name === name)?.value;
}

function placementProblems(sku: ResourceSku, location: string, zone: string | undefined): SettingError[] {
  const restrictions = (sku.restrictions ?? []).filter(({ restrictionInfo, values }) =>
    includes(restrictionInfo?.locations ?? values, location),
  );
  const barred = restrictions.find(({ type }) => type === 'Location');
  if (barred) {
    const message = `this subscription may not use ${sku.name} in ${location} (${barred.reasonCode})`;
    return [new SettingError('size', message)];
  }
  const offer = sku.locationInfo?.find((info) => normalLocation(info.location ?? '') === location);
  if (zone === undefined || !offer) return [];
  const open = (offer.zones ?? [])
    .filter((one) => !restrictions.some(({ restrictionInfo }) => restrictionInfo?.zones?.includes(one)))
    .toSorted();
  if (open.includes(zone)) return [];
  const others = open.length === 0 ? 'nor in any other zone there' : `only in ${open.join(', ')}`;
  const message = `this subscription cannot have ${sku.name} in zone ${zone} of ${location}, ${others}`;
  return [new SettingError('zone', message)];
}

/** What the VM asks for that its size cannot give. A capability that Azure does not state is taken to be there. */
function capabilityProblems(needs: SizeNeeds, sku: ResourceSku): SettingError[] {
  const { image, nics, dataDisks, imageDisks } = needs;
  const stated = (name: string): string | undefined => capabilityOf(sku, name);
  const mostDisks = stated('MaxDataDiskCount');
  const withImages = imageDisks > 0 ? `, and the image adds ${imageDisks} of its own to the volumes` : '';
  const mostNics = stated('MaxNetworkInterfaces');
  const noPremium = stated('PremiumIO') === 'False';
  const generation = image?.generation;
  const architecture = stated('CpuArchitectureType');
  const controllers = stated('DiskControllerTypes');
  const rules: [setting: string, broken: boolean, message: string][] = [
    ['volumes', dataDisks.length > Number(mostDisks), `takes at most ${mostDisks} data disks${withImages}`],
    ['additional_interfaces', nics.length > Number(mostNics), `takes at most ${mostNics} NICs`],
    ['os_disk_type', noPremium && isPremium(needs.osDiskType), 'takes no premium OS disk'],
    [
      'volumes',
      noPremium && dataDisks.some(({ managedDisk }) => isPremium(managedDisk?.storageAccountType)),
      'takes no premium data disks',
    ],
    [
      'accelerated_networking',
      stated('AcceleratedNetworkingEnabled') === 'False' && nics.some((nic) => nic.isAccelerated),
      'has no accelerated networking',
    ],
    ['priority', needs.isSpot && stated('LowPriorityCapable') === 'False', 'cannot be a Spot VM'],
    [
      'security_type',
      needs.hasTrustedLaunch && stated('TrustedLaunchDisabled') === 'True',
      'has no Trusted Launch',
    ],
    [
      'size',
      generation !== undefined && stated('HyperVGenerations')?.includes(generation) === false,
      `cannot boot this image, which is of generation ${generation?.slice(1)}`,
    ],
    [
      'size',
      areDisjoint(architecture, image?.architecture),
      `is ${architecture}, and cannot boot this image, which is for ${image?.architecture}`,
    ],
    [
      'size',
      areDisjoint(controllers, image?.diskControllers),
      `has only ${controllers} disks, and cannot boot this image, which needs ${image?.diskControllers}`,
    ],
  ];
  return rules.flatMap(([setting, broken, message]) =>
    broken ? new SettingError(setting, `${sku.name} ${message}`) : [],
  );
}

export async function findSku(
  account: Account,
  location: string,
  size: string,
  context: Context,
): Promise<ResourceSku | undefined> {
  const skus = await account.once(`skus ${location}`, async () => {
    const filter = `location eq '${location}'`;
    const all = await collect(
      (options) => account.arm.compute.resourceSkus.list({ ...options, filter }),
      context,
    );
    const own = all.filter(
      (sku) => sku.resourceType === 'virtualMachines' && includes(sku.locations, location),
    );
    return new Map(own.map((sku) => [sku.name?.toLowerCase(), sku]));
  });
  return skus.get(size.toLowerCase());
}

/** The size that a VM has now. */
export function findSkuOf(
  account: Account,
  vm: VirtualMachine,
  context: Context,
): Promise<ResourceSku | undefined> {
  return findSku(account, normalLocation(vm.location), vm.hardwareProfile?.vmSize ?? '', context);
}

/** The VM's size as its region describes it, if it does, and what is wrong with that size. */
export async function checkSize(
  account: Account,
  needs: SizeNeeds,
  context: Context,
): Promise<{ sku?: ResourceSku; problems: SettingError[] }> {
  const { location, size, zone } = needs;
  if (location === undefined) return { problems: [] };
  const sku = await findSku(account, location, size, context);
  if (sku)
    return {
      sku,
      problems: [...placementProblems(sku, location, zone), ...capabilityProblems(needs, sku)],
    };

  // Azure has two lists of sizes, and a run is stopped only if both lack it.
  const names = await account.once(`sizes ${location}`, async () => {
    const all = await collect(
      (options) => account.arm.compute.virtualMachineSizes.list(location, options),
      context,
    );
    return new Set(all.map(({ name }) => name?.toLowerCase()));
  });
  const message = `${location} has no size ${size}; --list-sizes shows those that it has`;
  return { problems: names.has(size.toLowerCase()) ? [] : [new SettingError('size', message)] };
}
