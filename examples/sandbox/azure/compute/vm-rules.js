// Checks the description of a new VM against Azure's rules, and fills in what Azure would.
import { randomUUID } from 'node:crypto';
import { checkOffered, findSize } from './catalog.js';
import { choice, deleteOption, envelope } from '../envelope.js';
import { FAILURES, invalidParameter, known, networkRefusal, refusal } from '../failures.js';
import { referenced } from '../network/network.js';
import { checkFree, publicIpsOf } from '../network/nics.js';
import { checkBase64, osProfile } from './os-profile.js';
import { NIC, same, timestamp, VM } from '../store.js';
import { planStorage } from './vm-storage.js';

export const VM_NAME = /^[a-z\d]([\w.-]{0,62}\w)?$/i;

function checkNic(cloud, vm, nic, size) {
  checkFree(cloud, nic, vm.id);
  if (nic.properties.enableAcceleratedNetworking && !size.accelerated)
    throw networkRefusal(
      'VMSizeIsNotPermittedToEnableAcceleratedNetworking',
      `VM size ${size.name} is not compatible with Accelerated Networking on ${nic.id}.`,
    );
  for (const { id, zones } of publicIpsOf(cloud, nic))
    if (vm.zones && zones && !zones.includes(vm.zones[0]))
      throw networkRefusal(
        'ComputeResourceZoneConstraintDoesNotMatchPublicIPAddressZoneConstraint',
        `Compute resource ${vm.id} is in zone ${vm.zones[0]}, and its public IP ${id} is not.`,
      );
}

function networkProfile(cloud, vm, references, size) {
  if (references.length === 0)
    throw invalidParameter('networkProfile', 'A virtual machine must have at least one network interface.');
  const nics = references.map((reference) => {
    if (!cloud.store.find(NIC, reference.id)) throw known('NotFound', `Resource ${reference.id} not found.`);
    return referenced(cloud, NIC, reference, vm);
  });
  for (const nic of nics) checkNic(cloud, vm, nic, size);
  if (new Set(nics).size < nics.length)
    throw invalidParameter('networkProfile', 'A network interface is named twice.');
  if (nics.length > 1 && references.filter(({ properties }) => properties?.primary === true).length !== 1)
    throw networkRefusal(
      'VirtualMachineMustHaveOneNetworkInterfaceAsPrimary',
      `Virtual machine ${vm.name} must have one network interface set as the primary.`,
    );
  const networks = nics.map(
    (nic) => nic.properties.ipConfigurations[0].properties.subnet.id.toLowerCase().split('/subnets/')[0],
  );
  if (new Set(networks).size > 1)
    throw networkRefusal(
      'NicsNotInSameVnet',
      `The network interfaces of ${vm.name} are not in one virtual network.`,
    );
  for (const { properties } of references)
    if (properties?.deleteOption) properties.deleteOption = deleteOption(properties.deleteOption);
  return { networkInterfaces: references };
}

function securityProfile(asked, image, size, apiVersion) {
  const obstacle =
    (image.managed && 'managed images') ||
    (image.generation !== 'V2' && 'Generation 1 images') ||
    (!size.trustedLaunch && `VM size ${size.name}`);
  if (!asked && !obstacle && apiVersion >= '2025-11-01')
    return { securityType: 'TrustedLaunch', uefiSettings: { secureBootEnabled: true, vTpmEnabled: true } };
  const type = choice(
    'securityProfile.securityType',
    asked?.securityType,
    ['TrustedLaunch', 'Standard'],
    'Standard',
  );
  if (type === 'TrustedLaunch' && obstacle)
    throw known('BadRequest', `Use of TrustedLaunch setting is not supported for ${obstacle}.`);
  if (type !== 'TrustedLaunch' && asked?.uefiSettings)
    throw known('BadRequest', 'UEFI settings need the security type TrustedLaunch.');
  return asked;
}

function spotSettings({ priority, evictionPolicy, billingProfile, availabilitySet }) {
  if (choice('priority', priority, ['Regular', 'Spot'], 'Regular') !== 'Spot') {
    if (evictionPolicy)
      throw invalidParameter(
        'evictionPolicy',
        'Eviction policy can be set only on Azure Spot Virtual Machines.',
      );
    if (billingProfile)
      throw invalidParameter('billingProfile', 'Max price can be set only on Azure Spot Virtual Machines.');
    return {};
  }
  if (availabilitySet)
    throw refusal(
      409,
      'OperationNotAllowed',
      'Azure Spot Virtual Machine is not supported in Availability Set.',
    );
  const maxPrice = billingProfile?.maxPrice ?? -1;
  if (maxPrice !== -1 && !(maxPrice > 0))
    throw invalidParameter('billingProfile.maxPrice', 'Max price must be -1 or greater than zero.');
  return {
    priority: 'Spot',
    evictionPolicy: choice('evictionPolicy', evictionPolicy, ['Deallocate', 'Delete'], 'Deallocate'),
    billingProfile: { maxPrice },
  };
}

function checkPlacement({ store }, vm, availabilitySet) {
  if (vm.zones?.length > 1) throw invalidParameter('zones', 'A virtual machine can be in only one zone.');
  if (!availabilitySet) return;
  if (vm.zones)
    throw known(
      'BadRequest',
      'A virtual machine cannot be in both an availability zone and an availability set.',
    );
  if (store.find('Microsoft.Compute/availabilitySets', availabilitySet.id)?.location !== vm.location)
    throw known(
      'NotFound',
      `The availability set '${availabilitySet.id}' cannot be found in '${vm.location}' region.`,
    );
  if (!same(availabilitySet.id.split('/')[4], vm.id.split('/')[4]))
    throw known('BadRequest', "The availability set must be in the virtual machine's resource group.");
}

export function identity({ store, login }, asked) {
  const types = ['None', 'SystemAssigned', 'UserAssigned', 'SystemAssigned, UserAssigned'];
  const type = choice('identity.type', asked.type?.replace(/, */, ', '), types);
  const ids = Object.keys(asked.userAssignedIdentities ?? {});
  if (type.includes('UserAssigned') !== ids.length > 0)
    throw invalidParameter(
      'identity',
      "Identity ids are required for, and only allowed with, the type 'UserAssigned'.",
    );
  const assigned = ids.map((id) => {
    const found = store.find('Microsoft.ManagedIdentity/userAssignedIdentities', id);
    if (!found) throw refusal(400, 'FailedIdentityOperation', `The identity '${id}' was not found.`);
    return [id, { principalId: found.properties.principalId, clientId: found.properties.clientId }];
  });
  return {
    type,
    ...(type.includes('SystemAssigned') && { principalId: randomUUID(), tenantId: login.tenant }),
    ...(ids.length > 0 && { userAssignedIdentities: Object.fromEntries(assigned) }),
  };
}

/** The failure that awaits a VM whose plan is not its image's. Azure finds that out only later. */
function planFailure(plan, image) {
  if (!plan && !image.plan) return undefined;
  if (!plan) return FAILURES.VMMarketplaceInvalidInput;
  if (!['name', 'publisher', 'product'].every((field) => image.plan && plan[field] === image.plan[field]))
    return {
      ...FAILURES.VMMarketplaceInvalidInput,
      message: 'The Plan information in the request does not match that of the image.',
    };
  if (image.terms === 'not accepted') throw known('ResourcePurchaseValidationFailed');
  return undefined;
}

/** A size or an image that does not say otherwise is for x64 and SCSI. */
export function checkBootable({ name, generations, architecture = 'x64', controllers = ['SCSI'] }, image) {
  if (!generations.includes(image.generation))
    throw known(
      'BadRequest',
      `The selected VM size '${name}' cannot boot Hypervisor Generation '${image.generation.slice(1)}'.`,
    );
  if (architecture !== (image.architecture ?? 'x64'))
    throw known('BadRequest', `The VM size '${name}' only supports a CPU Architecture of '${architecture}'.`);
  if (!(image.controllers ?? ['SCSI']).some((controller) => controllers.includes(controller)))
    throw invalidParameter(
      'vmSize',
      `The VM size '${name}' cannot boot with OS image or disk. Check their disk controller types.`,
    );
}

/** Changes nothing. Returns the VM in wire format, what stays hidden of it, and its disks. */
export function planVm(cloud, request) {
  const vm = envelope(request, VM, undefined, VM_NAME);
  const { body } = request;
  const { userData, ...asked } = body.properties ?? {};
  const size = findSize(asked.hardwareProfile?.vmSize);
  checkOffered(size, vm);
  checkPlacement(cloud, vm, asked.availabilitySet);
  const { image, disks, profile } = planStorage(cloud, vm, asked.storageProfile ?? {}, size);
  checkBootable(size, image);
  if (!asked.additionalCapabilities?.ultraSSDEnabled && disks.some(({ sku }) => sku.name === 'UltraSSD_LRS'))
    throw invalidParameter(
      'managedDisk.storageAccountType',
      'StorageAccountType UltraSSD_LRS can be used only when additionalCapabilities.ultraSSDEnabled is set.',
    );
  checkBase64('userData', userData, 65_536);
  const failure = planFailure(body.plan, image);
  if (body.plan) vm.plan = body.plan;
  if (body.identity) vm.identity = identity(cloud, body.identity);
  vm.etag = '"1"';
  vm.properties = {
    ...asked,
    ...spotSettings(asked),
    vmId: randomUUID(),
    provisioningState: 'Creating',
    timeCreated: timestamp(),
    hardwareProfile: { vmSize: size.name },
    storageProfile: profile,
    osProfile: osProfile(asked.osProfile, image),
    securityProfile: securityProfile(asked.securityProfile, image, size, request.query['api-version']),
    networkProfile: networkProfile(cloud, vm, asked.networkProfile?.networkInterfaces ?? [], size),
  };
  const hidden = {
    userData,
    customData: asked.osProfile?.customData,
    generation: image.generation,
    planFailure: failure,
  };
  return { vm: JSON.parse(JSON.stringify(vm)), hidden, disks };
}
