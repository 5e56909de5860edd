// Managed disks.
import { randomUUID } from 'node:crypto';
import { findSize } from './catalog.js';
import { checkTags, choice, envelope, save } from '../envelope.js';
import { invalidParameter, known, refusal } from '../failures.js';
import { DISK, same, timestamp } from '../store.js';

const TYPES = [
  'Standard_LRS',
  'StandardSSD_LRS',
  'StandardSSD_ZRS',
  'Premium_LRS',
  'Premium_ZRS',
  'PremiumV2_LRS',
  'UltraSSD_LRS',
];

export function diskType(target, value, fallback = 'Standard_LRS') {
  return choice(target, value, TYPES, fallback);
}

export function checkDiskSize(target, size, largest = 32767) {
  if (!Number.isInteger(size) || size < 1 || size > largest)
    throw invalidParameter(
      target,
      `The value '${size}' of parameter '${target}' must be from 1 to ${largest}.`,
    );
}

/** A disk in wire format, from its top-level fields. */
export function disk(top, type, diskSizeGB, properties) {
  return {
    ...top,
    sku: { name: type, tier: /^(Premium|Ultra)/.exec(type)?.[0] ?? 'Standard' },
    properties: {
      provisioningState: 'Succeeded',
      diskState: 'Unattached',
      uniqueId: randomUUID(),
      timeCreated: timestamp(),
      ...properties,
      diskSizeGB,
      diskSizeBytes: diskSizeGB * 2 ** 30,
    },
  };
}

/** The ids of the VMs that have the disk attached. Only a shared disk can have several. */
export function holdersOf({ managedBy, managedByExtended }) {
  return managedByExtended ?? (managedBy ? [managedBy] : []);
}

export function setHolders(resource, ids) {
  delete resource.managedBy;
  delete resource.managedByExtended;
  resource.properties.diskState = ids.length > 0 ? 'Attached' : 'Unattached';
  if (ids.length === 0) return;
  resource.managedBy = ids[0];
  if (resource.properties.maxShares > 1) resource.managedByExtended = ids;
}

export function putDisk(cloud, request) {
  const existing = cloud.store.get(request.id);
  const top = envelope(request, DISK, existing);
  const asked = request.body.properties ?? {};
  const createOption = choice('creationData.createOption', asked.creationData?.createOption, [
    'Empty',
    'Copy',
  ]);
  const source =
    createOption === 'Copy' ? cloud.store.find(DISK, asked.creationData.sourceResourceId) : undefined;
  if (createOption === 'Copy' && !source)
    throw known('NotFound', `Disk ${asked.creationData.sourceResourceId} is not found.`);
  const size = asked.diskSizeGB ?? source?.properties.diskSizeGB;
  checkDiskSize('diskSizeGB', size);
  if (size < (existing ?? source)?.properties.diskSizeGB)
    throw refusal(400, 'BadRequest', 'A disk can only be resized to a larger size.');
  const properties = { ...asked, ...existing?.properties, provisioningState: 'Updating' };
  if (existing?.managedBy) top.managedBy = existing.managedBy;
  const resource = save(
    cloud.store,
    existing,
    disk(top, diskType('sku.name', request.body.sku?.name), size, properties),
  );
  const headers = cloud.operations.start(request, {
    resource,
    result: resource,
    location: true,
    retryAfter: 2,
  });
  return { status: 202, headers, body: resource };
}

/** Throws unless the disk can have this size, given the VMs that hold it. */
function checkGrowth({ store }, { name, sku, properties }, holders, size) {
  checkDiskSize('diskSizeGB', size);
  if (size < properties.diskSizeGB)
    throw refusal(400, 'BadRequest', 'A disk can only be resized to a larger size.');
  if (holders.length === 0 || size === properties.diskSizeGB) return;
  if (properties.maxShares > 1)
    throw refusal(409, 'LiveResizeSharedDiskNotAllowed', `Shared disk ${name} is attached to a VM.`);
  if (properties.diskSizeGB <= 4095 && size > 4095 && !['PremiumV2_LRS', 'UltraSSD_LRS'].includes(sku.name))
    throw refusal(409, 'InvalidResizeForLargeDisks', `Disk ${name} cannot grow past 4 TiB while attached.`);
  const [vm] = holders;
  const { name: vmSize, premium, generations } = findSize(vm.properties.hardwareProfile.vmSize);
  const growsLive = !properties.osType && (premium || generations.includes('V2'));
  if (!growsLive && store.hidden(vm).power !== 'deallocated')
    throw refusal(
      409,
      'OperationNotAllowed',
      `Change in disk property of VM of size '${vmSize}' is not supported.`,
    );
}

function grow(resource, holders, size) {
  Object.assign(resource.properties, { diskSizeGB: size, diskSizeBytes: size * 2 ** 30 });
  for (const { properties } of holders)
    for (const entry of [properties.storageProfile.osDisk, ...properties.storageProfile.dataDisks])
      if (same(entry.managedDisk?.id, resource.id)) entry.diskSizeGB = size;
}

/** Tags are replaced as a whole, whether or not the disk is attached. */
export function patchDisk(cloud, request) {
  const resource = cloud.store.need(request.id);
  const { tags, properties: { diskSizeGB: size, ...otherProperties } = {}, ...others } = request.body;
  if (Object.keys({ ...others, ...otherProperties }).length > 0)
    throw refusal(
      400,
      'NotSimulated',
      'The simulator changes only the tags and the size of a disk with a PATCH.',
    );
  checkTags(tags);
  const holders = holdersOf(resource).flatMap((id) => cloud.store.get(id) ?? []);
  if (size !== undefined) checkGrowth(cloud, resource, holders, size);
  if (tags && !request.failure) resource.tags = tags;
  if (size !== undefined && !request.failure) grow(resource, holders, size);
  resource.properties.provisioningState = 'Updating';
  const plan = { resource, result: resource, location: true, retryAfter: 2 };
  return { status: 202, headers: cloud.operations.start(request, plan), body: resource };
}

export function deleteDisk(cloud, request) {
  const resource = cloud.store.get(request.id);
  if (!resource) return { status: 204 };
  if (resource.managedBy)
    throw known('DiskAttached', `Disk ${resource.name} is attached to VM ${resource.managedBy}.`);
  resource.properties.provisioningState = 'Deleting';
  const plan = { resource, location: true, retryAfter: 2, succeed: () => cloud.store.delete(resource) };
  return { status: 202, headers: cloud.operations.start(request, plan) };
}
