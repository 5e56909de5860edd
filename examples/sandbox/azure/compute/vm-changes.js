// What a PUT or a PATCH may change in a VM that exists.
import { checkOffered, findSize } from './catalog.js';
import { holdersOf, setHolders } from './disks.js';
import { checkPreconditions, checkTags, deleteOption, envelope } from '../envelope.js';
import { invalidParameter, known, refusal } from '../failures.js';
import { checkBase64 } from './os-profile.js';
import { checkQuota } from '../quota.js';
import { same, VM } from '../store.js';
import { checkBootable, identity, VM_NAME } from './vm-rules.js';
import { checkDiskCount, checkPremium, dataDisk } from './vm-storage.js';

const FIXED = [
  'zones',
  'properties.availabilitySet.id',
  'properties.osProfile.computerName',
  'properties.osProfile.adminUsername',
  'properties.storageProfile.osDisk.name',
  ...['id', 'publisher', 'offer', 'sku', 'version'].map(
    (field) => `properties.storageProfile.imageReference.${field}`,
  ),
];

function checkFixed(vm, hidden, body) {
  const at = (object, path) => path.split('.').reduce((value, key) => value?.[key], object);
  const customData = body.properties?.osProfile?.customData;
  if (customData !== undefined && customData !== hidden.customData) throw known('PropertyChangeNotAllowed');
  const changed = FIXED.find((path) => at(body, path) !== undefined && !same(at(body, path), at(vm, path)));
  const target = changed?.replace('properties.', '');
  if (target)
    throw known('PropertyChangeNotAllowed', `Changing property '${target}' is not allowed.`, { target });
}

/** Pairs each attachment that is asked for with the one that the VM has. */
function pairs(asked, present, key) {
  if (!asked) return [];
  const found = asked.map((one) => [one, present.find((other) => same(other[key], one[key]))]);
  if (asked.length !== present.length || found.some(([, other]) => !other))
    throw refusal(400, 'NotSimulated', 'The simulator does not detach disks, or change the NICs of a VM.');
  return found;
}

/** A VM that has a host can take only the sizes of that host's cluster, which here are those of its family. */
function checkResize(cloud, vm, size) {
  const { power, generation } = cloud.store.hidden(vm);
  const old = findSize(vm.properties.hardwareProfile.vmSize);
  if (size === old) return;
  checkOffered(size, vm);
  checkBootable(size, { generation, architecture: old.architecture, controllers: old.controllers });
  if (power !== 'deallocated' && size.family !== old.family)
    throw refusal(
      409,
      'OperationNotAllowed',
      `Unable to resize the VM '${vm.name}' because the requested size ${size.name} is not available in the current hardware cluster.`,
    );
  checkQuota(cloud, { ...vm, properties: { ...vm.properties, hardwareProfile: { vmSize: size.name } } }, vm);
}

/** Checks the list of data disks against the VM's size, and returns the disks that it adds. */
function planDisks(cloud, vm, asked, size) {
  const { osDisk, dataDisks: present } = vm.properties.storageProfile;
  const list = asked ?? present;
  const presentAs = (one) => present.find(({ lun }) => lun === one.lun);
  checkDiskCount(list, size);
  if (new Set(list.map(({ lun }) => lun)).size < list.length)
    throw invalidParameter('dataDisk.lun', 'Two data disks have the same lun.');
  if (list.some((one) => presentAs(one) && one.diskSizeGB && one.diskSizeGB !== presentAs(one).diskSizeGB))
    throw refusal(409, 'ResizeDiskError', 'Managed disk resize via Virtual Machine is not allowed.');
  const added = list.flatMap((one, index) => (presentAs(one) ? [] : dataDisk(cloud, vm, one, index, size)));
  const held = [osDisk, ...present].flatMap(({ managedDisk }) => cloud.store.get(managedDisk?.id) ?? []);
  checkPremium([...held, ...added.map(({ resource }) => resource)], size);
  return added;
}

/** Checks the request, and returns a function that applies it. */
export function planChange(cloud, request, vm) {
  const { body } = request;
  const asked = body.properties ?? {};
  const hidden = cloud.store.hidden(vm);
  if (request.method === 'PUT') envelope(request, VM, vm, VM_NAME);
  checkPreconditions(request, vm);
  checkTags(body.tags);
  checkFixed(vm, hidden, body);
  checkBase64('userData', asked.userData, 65_536);
  const size = asked.hardwareProfile && findSize(asked.hardwareProfile.vmSize);
  if (size) checkResize(cloud, vm, size);
  const askedDisks = asked.storageProfile?.dataDisks;
  const added = planDisks(cloud, vm, askedDisks, size ?? findSize(vm.properties.hardwareProfile.vmSize));
  const staying = askedDisks?.filter(({ lun }) => !added.some(({ shown }) => shown.lun === lun));
  const newIdentity = body.identity && identity(cloud, body.identity);
  const { storageProfile, networkProfile } = vm.properties;
  const options = [
    [asked.storageProfile?.osDisk, storageProfile.osDisk],
    ...pairs(staying, storageProfile.dataDisks, 'lun'),
    ...pairs(asked.networkProfile?.networkInterfaces, networkProfile.networkInterfaces, 'id')
      .filter(([one]) => one.properties)
      .map(([one, other]) => [one.properties, (other.properties ??= {})]),
  ]
    .filter(([one]) => one?.deleteOption)
    .map(([one, other]) => [other, deleteOption(one.deleteOption)]);
  return () => {
    // Tags are replaced as a whole, by PATCH too.
    if (body.tags) vm.tags = body.tags;
    else if (request.method === 'PUT') delete vm.tags;
    if (size) vm.properties.hardwareProfile.vmSize = size.name;
    for (const { resource, shown } of added) {
      setHolders(resource, [...holdersOf(resource), vm.id]);
      if (!cloud.store.get(resource.id)) cloud.store.add(resource);
      storageProfile.dataDisks.push(shown);
    }
    if (newIdentity)
      vm.identity = {
        ...newIdentity,
        ...(newIdentity.type === vm.identity?.type && { principalId: vm.identity.principalId }),
      };
    hidden.userData = asked.userData ?? hidden.userData;
    for (const [holder, option] of options) holder.deleteOption = option;
    vm.etag = `"${Number(JSON.parse(vm.etag)) + 1}"`;
  };
}
