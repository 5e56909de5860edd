import { Memo } from 'cloudctl/driver';
import { isPublic } from '../addresses.ts';
import { PORTS, SUBNETS } from '../api/resources.ts';
import type { Precheck } from './findings.ts';
import type { PlannedServer } from './planned-server.ts';

// How many floating IPs a run would allocate.

export function mayNeedFloatingIp({ address, novaFields, inheritsIp }: PlannedServer): boolean {
  return (
    !inheritsIp && address.kind !== 'given' && address.pools.length > 0 && novaFields['networks'] !== 'none'
  );
}

/** How many are allocated if each of these servers gets one, and spare ones are reused. */
export async function countAllocations(
  { lookups, reservations, context }: Precheck,
  servers: readonly PlannedServer[],
): Promise<number> {
  const reusing = new Map<string, { pools: readonly string[]; count: number }>();
  for (const pools of servers.filter(({ reusesIps }) => reusesIps).map(({ address }) => address.pools))
    reusing.set(pools.join(), { pools, count: (reusing.get(pools.join())?.count ?? 0) + 1 });
  let total = servers.length;
  for (const { pools, count } of reusing.values()) {
    const spare = await Promise.all(pools.map((pool) => lookups.spareIps.get(context, pool)));
    const usable = spare.flat().filter((ip) => !reservations.ips.has(ip.floating_ip_address));
    total -= Math.min(count, usable.length);
  }
  return total;
}

async function hasOnlyPrivateIpv4({ api, lookups, context }: Precheck, id: string): Promise<boolean> {
  const [{ name }, subnets] = await Promise.all([
    lookups.network.get(context, id),
    api.list(SUBNETS, { network_id: id, ip_version: '4' }, context),
  ]);
  const starts = subnets.flatMap(({ cidr }) => (typeof cidr === 'string' ? cidr.replace(/\/.*/, '') : []));
  return starts.length > 0 && !starts.some((ip) => isPublic(ip, name, api.account.networks));
}

/** The external networks that the project's routers join this network to. Other projects' routers cannot be seen. */
async function gatewaysOf({ api, lookups, context }: Precheck, network: string): Promise<string[]> {
  const routers = (await lookups.routers.get(context)) ?? [];
  if (routers.length === 0) return [];
  const query = { network_id: network, device_id: routers.map(({ id }) => id) };
  const ports = await api.list(PORTS, query, context);
  const joined = routers.filter(({ id }) => ports.some((port) => port.device_id === id));
  return joined.flatMap((router) => router.external_gateway_info?.network_id ?? []);
}

/** Those of these servers that are sure to get a floating IP. */
export async function sureToGetFloatingIp(
  precheck: Precheck,
  servers: readonly PlannedServer[],
): Promise<PlannedServer[]> {
  const isPrivate = new Memo<string, boolean>();
  const gateways = new Memo<string, string[]>();
  const isSure = async ({
    address,
    networks,
    natDestination,
    novaFields,
  }: PlannedServer): Promise<boolean> => {
    // A port that the settings name may have a floating IP already.
    if ('networks' in novaFields || networks.some((nic) => nic.port !== undefined)) return false;
    if (address.kind === 'pool') return true;
    const { pools } = address;
    let isRouted = false;
    for (const { uuid: id } of networks) {
      if (id === undefined || pools.includes(id)) return false;
      if (!(await isPrivate.get(id, () => hasOnlyPrivateIpv4(precheck, id)))) return false;
      if (isRouted || id !== (natDestination ?? id)) continue;
      const reached = await gateways.get(id, () => gatewaysOf(precheck, id));
      isRouted = reached.some((pool) => pools.includes(pool));
    }
    return isRouted;
  };
  const answers = await Promise.all(servers.map(isSure));
  return servers.filter((_server, index) => answers[index]);
}
