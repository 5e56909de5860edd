// A new VM's storage profile: the disks that it makes, and those that it attaches.
import { randomBytes } from 'node:crypto';
import { checkDiskSize, disk, diskType, holdersOf } from './disks.js';
import { choice, deleteOption, RESOURCE_NAME } from '../envelope.js';
import { invalidParameter, known, refusal } from '../failures.js';
import { resolveImage } from './images.js';
import { DISK, same } from '../store.js';

const CACHING = ['None', 'ReadOnly', 'ReadWrite'];
const IMAGE_DISK_GB = 32;

function existingDisk(cloud, vm, asked, target) {
  const id = asked.managedDisk?.id;
  if (!id) throw invalidParameter(`${target}.managedDisk.id`, 'A disk to attach needs managedDisk.id.');
  const found = cloud.store.find(DISK, id);
  if (found?.location !== vm.location)
    throw known('NotFound', `Disk ${id} is not found in '${vm.location}' region.`);
  if (holdersOf(found).length >= (found.properties.maxShares ?? 1))
    throw known('DiskAttached', `Disk ${found.name} is already attached to VM ${found.managedBy}.`);
  if (String(found.zones) !== String(vm.zones) && !found.sku.name.endsWith('_ZRS'))
    throw known('BadRequest', `Disk ${id} cannot be attached to the VM because it is not in the same zone.`);
  return found;
}

function newDisk(cloud, vm, asked, target, { label, size, sizeGB, properties }) {
  const name = asked.name ?? `${vm.name}_${label}_${randomBytes(16).toString('hex')}`;
  if (asked.name !== undefined && !RESOURCE_NAME.test(name))
    throw invalidParameter(`${target}.name`, `The disk name '${name}' is invalid.`);
  const id = `${vm.id.split('/').slice(0, 5).join('/')}/providers/${DISK}/${name}`;
  if (cloud.store.get(id))
    throw invalidParameter(
      `${target}.name`,
      `Disk ${name} already exists in its resource group. Only CreateOption.Attach is supported.`,
    );
  const type = diskType(
    `${target}.managedDisk.storageAccountType`,
    asked.managedDisk?.storageAccountType,
    size.premium ? 'Premium_LRS' : 'Standard_LRS',
  );
  const top = { name, id, type: DISK, location: vm.location };
  if (vm.tags && cloud.options.disksGetVmTags) top.tags = { ...vm.tags };
  if (vm.zones && !type.endsWith('_ZRS')) top.zones = vm.zones;
  const set = asked.managedDisk?.diskEncryptionSet?.id;
  const encryption = set && { type: 'EncryptionAtRestWithCustomerKey', diskEncryptionSetId: set };
  return disk(top, type, sizeGB, { ...properties, ...(encryption && { encryption }) });
}

/** A disk as its VM shows it. */
function entry(asked, resource, createOption, caching) {
  return {
    ...asked,
    name: resource.name,
    createOption,
    caching: choice('caching', asked.caching, CACHING, caching),
    managedDisk: { ...asked.managedDisk, storageAccountType: resource.sku.name, id: resource.id },
    deleteOption: deleteOption(asked.deleteOption),
    diskSizeGB: resource.properties.diskSizeGB,
  };
}

function osDisk(cloud, vm, { imageReference, osDisk: asked = { createOption: 'FromImage' } }, size) {
  const createOption = choice('osDisk.createOption', asked.createOption, ['FromImage', 'Attach']);
  let image, resource;
  if (createOption === 'Attach') {
    if (imageReference) throw invalidParameter('imageReference', 'An attached OS disk cannot have an image.');
    resource = existingDisk(cloud, vm, asked, 'osDisk');
    const osType = choice('osDisk.osType', asked.osType, ['Linux', 'Windows']);
    image = { osType, generation: resource.properties.hyperVGeneration ?? 'V1', specialized: true };
  } else {
    image = resolveImage(cloud, imageReference, vm.location);
    const sizeGB = asked.diskSizeGB ?? image.sizeGB;
    checkDiskSize('osDisk.diskSizeGB', sizeGB, 4095);
    if (sizeGB < image.sizeGB)
      throw known(
        'DiskTooSmall',
        `The specified disk size ${sizeGB} GB is smaller than the size of the corresponding disk in the VM image: ${image.sizeGB} GB. This is not allowed.`,
      );
    choice('osDisk.osType', asked.osType, [image.osType], image.osType);
    const properties = {
      osType: image.osType,
      hyperVGeneration: image.generation,
      creationData: { createOption },
    };
    resource = newDisk(cloud, vm, asked, 'osDisk', { label: 'OsDisk_1', size, sizeGB, properties });
  }
  if (['PremiumV2_LRS', 'UltraSSD_LRS'].includes(resource.sku.name))
    throw invalidParameter(
      'osDisk.managedDisk.storageAccountType',
      `${resource.sku.name} can be used only with data disks.`,
    );
  return {
    image,
    resource,
    shown: { ...entry(asked, resource, createOption, 'ReadWrite'), osType: image.osType },
  };
}

function checkCaching({ name, sku, properties: { diskSizeGB, maxShares } }, caching) {
  if (caching === 'None') return;
  if (['PremiumV2_LRS', 'UltraSSD_LRS'].includes(sku.name))
    throw invalidParameter(
      'dataDisk.caching',
      `Storage Account type ${sku.name} is not supported with caching type ${caching}.`,
    );
  if (diskSizeGB > 4095)
    throw invalidParameter(
      'dataDisk.caching',
      "Only Disk CachingType 'None' is supported for disk with size greater than 4095 GB.",
    );
  if (maxShares > 1)
    throw known(
      'BadRequest',
      `Shared disk '${name}' with maxShares ${maxShares} supports only Disk CachingType 'None'.`,
    );
}

/** Without a list, the VM gets the image's data disks. A list must have them all. */
function dataDisksAsked({ dataDisks }, { dataLuns = [] }) {
  const list = dataDisks ?? dataLuns.map((lun) => ({ lun, createOption: 'FromImage' }));
  const given = list.filter(({ createOption }) => same(createOption, 'FromImage')).map(({ lun }) => lun);
  const stray = given.find((lun) => !dataLuns.includes(lun));
  if (stray !== undefined)
    throw invalidParameter('dataDisk.lun', `The image has no data disk at lun ${stray}.`);
  if (dataLuns.some((lun) => !given.includes(lun)))
    throw invalidParameter(
      'storageProfile',
      'StorageProfile.dataDisks.lun does not have required value(s) for image specified in storage profile.',
    );
  return list;
}

export function dataDisk(cloud, vm, asked, index, size) {
  if (!Number.isInteger(asked.lun) || asked.lun < 0 || asked.lun > 63)
    throw invalidParameter('dataDisk.lun', 'Each data disk needs a lun from 0 to 63.');
  const createOption = choice('dataDisk.createOption', asked.createOption, ['Empty', 'Attach', 'FromImage']);
  if (createOption === 'Empty') checkDiskSize('dataDisk.diskSizeGB', asked.diskSizeGB);
  const made = {
    label: `disk${index + 2}`,
    size,
    sizeGB: asked.diskSizeGB ?? IMAGE_DISK_GB,
    properties: { creationData: { createOption } },
  };
  const resource =
    createOption === 'Attach'
      ? existingDisk(cloud, vm, asked, 'dataDisk')
      : newDisk(cloud, vm, asked, 'dataDisk', made);
  const shown = { ...entry(asked, resource, createOption, 'None'), toBeDetached: false };
  checkCaching(resource, shown.caching);
  return { resource, shown };
}

export function checkDiskCount(list, size) {
  if (list.length > size.dataDisks)
    throw refusal(
      409,
      'OperationNotAllowed',
      `The maximum number of data disks allowed to be attached to a VM of this size is ${size.dataDisks}.`,
    );
}

export function checkPremium(disks, size) {
  if (!size.premium && disks.some(({ sku }) => sku.tier !== 'Standard'))
    throw known('BadRequest', `Premium storage is not supported for VM size ${size.name}.`);
}

/** Checks a storage profile, changing nothing. Returns its image, its disks, and the profile as shown. */
export function planStorage(cloud, vm, asked, size) {
  if ([asked.osDisk, ...(asked.dataDisks ?? [])].some((one) => one?.vhd || one?.image))
    throw known('BadRequest', 'Unmanaged disks have been retired. Use managed disks.');
  const os = osDisk(cloud, vm, asked, size);
  const list = dataDisksAsked(asked, os.image);
  checkDiskCount(list, size);
  const data = list.map((one, index) => dataDisk(cloud, vm, one, index, size));
  if (new Set(list.map(({ lun }) => lun)).size < list.length)
    throw invalidParameter('dataDisk.lun', 'Two data disks have the same lun.');
  const disks = [os, ...data].map(({ resource }) => resource);
  if (new Set(disks.map(({ id }) => id.toLowerCase())).size < disks.length)
    throw invalidParameter('dataDisk.name', 'Two disks have the same name.');
  checkPremium(disks, size);
  const profile = { osDisk: os.shown, dataDisks: data.map(({ shown }) => shown) };
  if (asked.imageReference)
    profile.imageReference = { ...asked.imageReference, exactVersion: os.image.version };
  return { image: os.image, disks, profile };
}
