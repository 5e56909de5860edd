// Regional quotas: what is in use, and the refusal of what would exceed them.
import { findSize, SIZES } from './compute/catalog.js';
import { checkRegion } from './envelope.js';
import { known, networkRefusal } from './failures.js';
import { NIC, PUBLIC_IP, same, SECURITY_GROUP, VM } from './store.js';

/** Unless the `quotas` option says otherwise. */
const ROOMY = 25_000;

const isSpot = (vm) => vm.properties.priority === 'Spot';
const sizeOf = (vm) => findSize(vm.properties.hardwareProfile.vmSize);

/** `takes` is how much of it one resource of the type uses. */
function quotaOf(type, name, title, takes = () => 1) {
  return { type, name, title, takes };
}

const QUOTAS = [
  quotaOf(VM, 'cores', 'Total Regional vCPUs', (vm) => (isSpot(vm) ? 0 : sizeOf(vm).cores)),
  quotaOf(VM, 'lowPriorityCores', 'Total Regional Low-priority vCPUs', (vm) =>
    isSpot(vm) ? sizeOf(vm).cores : 0,
  ),
  quotaOf(VM, 'virtualMachines', 'Virtual Machines'),
  ...Array.from(new Set(SIZES.map(({ family }) => family)), (family) =>
    quotaOf(VM, family, family.replace(/^standard(.*)Family$/i, 'Standard $1 Family vCPUs'), (vm) =>
      isSpot(vm) || sizeOf(vm).family !== family ? 0 : sizeOf(vm).cores,
    ),
  ),
  quotaOf(PUBLIC_IP, 'PublicIPAddresses', 'Public IP Addresses'),
  quotaOf(PUBLIC_IP, 'IPv4StandardSkuPublicIpAddresses', 'Public IPv4 Addresses - Standard'),
  quotaOf(NIC, 'NetworkInterfaces', 'Network Interfaces'),
  quotaOf(SECURITY_GROUP, 'NetworkSecurityGroups', 'Network Security Groups'),
];

function used({ store }, { type, takes }, location) {
  return store
    .list(type)
    .filter((resource) => resource.location === location)
    .reduce((sum, resource) => sum + takes(resource), 0);
}

export function listUsages(cloud, _request, namespace, location) {
  const region = checkRegion(location);
  const value = QUOTAS.filter(({ type }) => same(type.split('/')[0], namespace)).map((quota) => ({
    name: { value: quota.name, localizedValue: quota.title },
    unit: 'Count',
    currentValue: used(cloud, quota, region),
    limit: cloud.options.quotas[quota.name] ?? ROOMY,
  }));
  return { status: 200, body: { value } };
}

/** Throws if a resource does not fit. `before` is what it is now, if it exists. */
export function checkQuota(cloud, resource, before) {
  const { type, location } = resource;
  for (const quota of QUOTAS) {
    const limit = cloud.options.quotas[quota.name];
    if (quota.type !== type || limit === undefined) continue;
    const [current, more] = [
      used(cloud, quota, location),
      quota.takes(resource) - (before ? quota.takes(before) : 0),
    ];
    if (more <= 0 || current + more <= limit) continue;
    if (type === VM)
      throw known(
        'CoreQuota',
        `Operation could not be completed as it results in exceeding approved ${quota.name} quota. Additional details - Deployment Model: Resource Manager, Location: ${location}, Current Limit: ${limit}, Current Usage: ${current}, Additional Required: ${more}, (Minimum) New Limit Required: ${current + more}.`,
      );
    throw networkRefusal(
      type === PUBLIC_IP ? 'PublicIPCountLimitReached' : `${quota.name}CountLimitReached`,
      `Cannot create more than ${limit} ${quota.title} for this subscription in this region.`,
    );
  }
}
