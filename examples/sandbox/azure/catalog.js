// What Azure has on offer: resource providers and VM sizes.
import { checkRegion, REGIONS } from './envelope.js';
import { invalidParameter, refusal } from './failures.js';
import { same } from './store.js';

const modern = { generations: ['V1', 'V2'], trustedLaunch: true, premium: true, accelerated: true };
const SIZES = [
  { name: 'Standard_B2s_v2', cores: 2, memory: 8, dataDisks: 4, ...modern },
  { name: 'Standard_D2s_v5', cores: 2, memory: 8, dataDisks: 4, ...modern },
  { name: 'Standard_D8s_v5', cores: 8, memory: 32, dataDisks: 16, ...modern },
  { name: 'Standard_A2_v2', cores: 2, memory: 4, dataDisks: 4, generations: ['V1'], temporaryDisk: 20 },
  // Invented, to stand for a size that is newer than the SDK's list.
  { name: 'Standard_D2s_v9', cores: 2, memory: 8, dataDisks: 8, ...modern },
];

const PROVIDERS = {
  'Microsoft.Compute': {
    virtualMachines: ['2025-04-01', '2024-11-01'],
    'virtualMachines/extensions': ['2025-04-01', '2024-11-01'],
    availabilitySets: ['2025-04-01', '2024-11-01'],
    images: ['2025-04-01', '2024-11-01'],
    disks: ['2025-01-02', '2024-03-02'],
    galleries: ['2025-03-03', '2024-03-03'],
  },
  'Microsoft.Network': {
    virtualNetworks: ['2025-05-01', '2024-05-01'],
    networkInterfaces: ['2025-05-01', '2024-05-01'],
    publicIPAddresses: ['2025-05-01', '2024-05-01'],
    networkSecurityGroups: ['2025-05-01', '2024-05-01'],
    loadBalancers: ['2025-05-01', '2024-05-01'],
  },
  'Microsoft.Storage': { storageAccounts: ['2024-01-01', '2023-05-01'] },
  'Microsoft.ManagedIdentity': { userAssignedIdentities: ['2024-11-30', '2023-01-31'] },
  'Microsoft.Resources': { resourceGroups: ['2022-09-01', '2021-04-01'] },
};

export function findSize(name) {
  const size = SIZES.find((one) => same(one.name, name));
  if (size) return size;
  const names = SIZES.map((one) => one.name).join(', ');
  throw invalidParameter(
    'vmSize',
    `The value ${name} provided for the VM size is not valid. The valid sizes in the current region are: ${names}.`,
  );
}

export function listSizes(_cloud, _request, location) {
  checkRegion(location);
  const value = SIZES.map(({ name, cores, memory, dataDisks, temporaryDisk = 0 }) => ({
    name,
    numberOfCores: cores,
    osDiskSizeInMB: 1047552,
    resourceDiskSizeInMB: temporaryDisk * 1024,
    memoryInMB: memory * 1024,
    maxDataDiskCount: dataDisks,
  }));
  return { status: 200, body: { value } };
}

export function getProvider(cloud, _request, name) {
  const namespace = Object.keys(PROVIDERS).find((one) => same(one, name));
  if (!namespace)
    throw refusal(404, 'InvalidResourceNamespace', `The resource namespace '${name}' is invalid.`);
  const locations = Object.values(REGIONS).map(({ displayName }) => displayName);
  const resourceTypes = Object.entries(PROVIDERS[namespace]).map(([resourceType, apiVersions]) => ({
    resourceType,
    locations,
    apiVersions,
  }));
  const id = `${cloud.scope}/providers/${namespace}`;
  return { status: 200, body: { id, namespace, resourceTypes, registrationState: 'Registered' } };
}
