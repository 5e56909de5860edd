import type { ResourceSku } from '@azure/arm-compute';
import type { Usage } from '@azure/arm-network';
import type { Context, Obstacle } from 'cloudctl/driver';
import type { Arm } from '../api/arm.ts';
import { collect } from '../api/pages.ts';
import type { ResolvedVm } from '../create/resolve.ts';
import { capabilityOf } from './sizes.ts';
import { skipCheck } from './skipping.ts';

const SERVICES = ['compute', 'network'] as const;
type Service = (typeof SERVICES)[number];

/** What a VM and its parts take of a region's quotas. */
export interface Footprint {
  readonly location: string | undefined;
  readonly sku: ResourceSku | undefined;
  readonly isSpot: boolean;
  readonly nics?: number;
  readonly addresses?: number;
  readonly securityGroups?: number;
}

/** A VM that is made, replaced or resized. */
export interface Claim {
  readonly vm: string;
  readonly takes: Footprint;
  readonly frees?: Footprint | undefined;
}

/** How much a VM needs of one quota. `quota` is the name that Azure's list of usages has for it. */
interface Demand {
  readonly quota: string | undefined;
  readonly amount: number;
  readonly setting?: string;
}

/** An address counts against each of these that the subscription has. */
const ADDRESS_QUOTAS = [
  'PublicIPAddresses',
  'IPv4StandardSkuPublicIpAddresses',
  'StandardSkuPublicIpAddresses',
];

/** A part that exists is in the usage already, and is not asked for again. */
export function footprintOf(
  { vm, location, nics, ownSecurityGroup }: ResolvedVm,
  sku: ResourceSku | undefined,
): Footprint {
  return {
    location,
    sku,
    isSpot: vm.settings.priority === 'Spot',
    nics: nics.filter(({ isNew }) => isNew).length,
    addresses: nics.filter(({ publicIp }) => publicIp?.isNew).length,
    securityGroups: ownSecurityGroup?.isNew ? 1 : 0,
  };
}

function demandsOf({
  sku,
  isSpot,
  nics = 0,
  addresses = 0,
  securityGroups = 0,
}: Footprint): Record<Service, Demand[]> {
  const cores = Number(sku && capabilityOf(sku, 'vCPUs'));
  // Spot VMs have one quota of their own, for all families.
  const coreQuotas = isSpot ? ['lowPriorityCores'] : ['cores', sku?.family];
  return {
    compute: [
      { quota: 'virtualMachines', amount: 1 },
      ...coreQuotas.map((quota) => ({ quota, amount: cores, setting: 'size' })),
    ],
    network: [
      { quota: 'NetworkInterfaces', amount: nics },
      { quota: 'NetworkSecurityGroups', amount: securityGroups, setting: 'allow_ssh_from' },
      ...ADDRESS_QUOTAS.map((quota) => ({ quota, amount: addresses, setting: 'allocate_public_ip' })),
    ],
  };
}

/** What a VM frees counts only towards its own needs, since another VM's turn may come first. */
function netDemands({ vm, takes, frees }: Claim, service: Service): (Demand & { vm: string })[] {
  const freed = frees && frees.location === takes.location ? demandsOf(frees)[service] : [];
  return demandsOf(takes)[service].map((demand) => {
    const back = freed.find(({ quota }) => quota === demand.quota)?.amount ?? 0;
    return { ...demand, vm, amount: demand.amount - back };
  });
}

/** The quotas that cannot meet all the claims together. */
export async function quotaObstacles(
  arm: Arm,
  claims: readonly Claim[],
  context: Context,
): Promise<Obstacle[]> {
  const locations = [...new Set(claims.flatMap(({ takes }) => takes.location ?? []))];
  const checks = locations.flatMap((location) =>
    SERVICES.map((service) =>
      obstaclesIn(arm, service, location, claims, context).catch(
        skipCheck(`the ${service} quotas of ${location}`, context),
      ),
    ),
  );
  return (await Promise.all(checks)).flatMap((obstacles) => obstacles ?? []);
}

async function obstaclesIn(
  arm: Arm,
  service: Service,
  location: string,
  claims: readonly Claim[],
  context: Context,
): Promise<Obstacle[]> {
  const demands = claims
    .filter(({ takes }) => takes.location === location)
    .flatMap((claim) => netDemands(claim, service))
    .filter(({ quota, amount }) => quota !== undefined && amount > 0);
  if (demands.length === 0) return [];
  const client = service === 'compute' ? arm.compute.usageOperations : arm.network.usages;
  const usages = await collect<Usage>((options) => client.list(location, options), context);
  return usages.flatMap(({ name, currentValue, limit }) => {
    const own = demands.filter(({ quota }) => quota?.toLowerCase() === name.value?.toLowerCase());
    const needed = own.reduce((sum, { amount }) => sum + amount, 0);
    if (needed === 0 || !(limit >= 0 && currentValue + needed > limit)) return [];
    return {
      vms: own.map(({ vm }) => vm),
      setting: own[0]?.setting,
      message: `the quota '${name.localizedValue ?? name.value}' in ${location} is ${limit}, of which ${currentValue} are in use, and this run needs ${needed} more`,
    };
  });
}
