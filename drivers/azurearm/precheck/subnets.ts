import type { Subnet } from '@azure/arm-network';
import type { Obstacle } from 'cloudctl/driver';
import ipaddr from 'ipaddr.js';
import { sameId } from '../api/ids.ts';
import { isUrl } from '../create/local-inputs.ts';
import type { ResolvedNic, ResolvedVm } from '../create/resolve.ts';
import type { OldVm } from './replaced.ts';

/** Azure keeps a subnet's first four addresses, and its last. */
const KEPT_FIRST = 4;
const KEPT_LAST = 1;

interface SubnetNic {
  readonly vm: string;
  readonly nic: ResolvedNic;
  /** A NIC of the VM that it replaces gives up an address in this subnet. */
  readonly hasFreedAddress: boolean;
}

interface Range {
  readonly prefix: string;
  readonly first: number;
  readonly last: number;
}

function numberOf(address: ipaddr.IPv4): number {
  return address.octets.reduce((sum, octet) => sum * 256 + octet, 0);
}

/** The addresses that a subnet gives out, if it has one IPv4 prefix and no other. */
function rangeOf({ addressPrefix, addressPrefixes = [] }: Subnet): Range | undefined {
  const [prefix, ...others] = new Set([addressPrefix ?? [], addressPrefixes].flat());
  if (prefix === undefined || others.length > 0 || !ipaddr.IPv4.isValidCIDR(prefix)) return undefined;
  return {
    prefix,
    first: numberOf(ipaddr.IPv4.networkAddressFromCIDR(prefix)) + KEPT_FIRST,
    last: numberOf(ipaddr.IPv4.broadcastAddressFromCIDR(prefix)) - KEPT_LAST,
  };
}

function staticObstacles(subnet: Subnet, range: Range | undefined, nics: readonly SubnetNic[]): Obstacle[] {
  const vmByAddress = new Map<string, string>();
  return nics.flatMap(({ vm, nic }) => {
    const address = nic.settings.private_ip_address;
    if (address === undefined) return [];
    const blame = { vms: [vm], setting: nic.isFirst ? 'private_ip_address' : 'additional_interfaces' };
    const number = numberOf(ipaddr.IPv4.parse(address));
    if (range && (number < range.first || number > range.last))
      return {
        ...blame,
        message: `subnet '${subnet.name}' cannot give ${address}: it is ${range.prefix}, and Azure keeps its first four addresses and its last`,
      };
    const other = vmByAddress.get(address);
    vmByAddress.set(address, other ?? vm);
    return other === undefined ? [] : { ...blame, message: `${other} also asks for the address ${address}` };
  });
}

function roomObstacles(subnet: Subnet, { first, last }: Range, nics: readonly SubnetNic[]): Obstacle[] {
  const newNics = nics.filter(
    ({ nic: { isNew, existing }, hasFreedAddress }) =>
      !hasFreedAddress &&
      (isNew || existing?.ipConfigurations?.every((held) => !sameId(held.subnet?.id, subnet.id))),
  );
  const free = Math.max(last - first + 1 - (subnet.ipConfigurations?.length ?? 0), 0);
  if (newNics.length <= free) return [];
  return [
    {
      vms: [...new Set(newNics.map(({ vm }) => vm))],
      setting: newNics.every(({ nic }) => nic.isFirst) ? 'subnet' : undefined,
      message: `subnet '${subnet.name}' has ${free} free addresses, and this run needs ${newNics.length}`,
    },
  ];
}

/** Whether each subnet has the private addresses that all the VMs together ask of it. */
export function subnetObstacles(
  resolvedVms: readonly (ResolvedVm & { old: OldVm | undefined })[],
): Obstacle[] {
  const subnets = new Map<string | undefined, { subnet: Subnet; nics: SubnetNic[] }>();
  for (const { vm, nics, old } of resolvedVms) {
    const freed = (old?.parts ?? [])
      .flatMap(({ nic, toDelete }) => (toDelete && nic?.ipConfigurations) || [])
      .map(({ subnet }) => subnet?.id?.toLowerCase());
    for (const nic of nics) {
      if (!nic.subnet) continue;
      const key = nic.subnet.id?.toLowerCase();
      const entry = subnets.get(key) ?? { subnet: nic.subnet, nics: [] };
      const hasFreedAddress = freed.includes(key);
      if (hasFreedAddress) freed.splice(freed.indexOf(key), 1);
      entry.nics.push({ vm: vm.name, nic, hasFreedAddress });
      subnets.set(key, entry);
    }
  }
  return [...subnets.values()].flatMap(({ subnet, nics }) => {
    const range = rangeOf(subnet);
    return [...staticObstacles(subnet, range, nics), ...(range ? roomObstacles(subnet, range, nics) : [])];
  });
}

/** This is only a warning, since a proxy, a mirror or a load balancer may give the VM what it needs. */
export function outboundWarning({ vm: { login, settings }, nics: [nic] }: ResolvedVm): string | undefined {
  const subnet = nic?.subnet;
  const downloads = login.wanted || (!settings.userdata && isUrl(settings.userdata_file));
  if (!downloads || subnet?.defaultOutboundAccess !== false) return undefined;
  if (nic?.publicIp ?? subnet.natGateway ?? subnet.routeTable) return undefined;
  return `subnet '${subnet.name}' is private, and has no NAT gateway or route table, so a VM without a public address may have no way out to download Salt or a script`;
}
