import { messageOf, type Context, type ListContext } from 'cloudctl/driver';
import { addressesOf, floatingByNova, type NeutronView } from './addresses.ts';
import {
  SECURITY_GROUPS,
  VOLUMES,
  type FloatingIp,
  type NamedResource,
  type Server,
} from './api/resources.ts';
import { byServer, floatingIpsOn, listFloatingIps } from './floating-ips.ts';
import { machineOf, type ServerInfo, type ServerMachine } from './machine.ts';
import type { Services } from './services.ts';

// Joins servers with what the other services know of them. No request is made for each server of a listing.

type Extras = (server: Server) => ServerInfo['extras'];

/** The servers themselves are known, so another service's failure only makes their description poorer. */
async function orWarn<T>(
  consequence: string,
  work: Promise<T> | undefined,
  context: Context,
): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    context.signal.throwIfAborted();
    context.log('warning', `${consequence}: ${messageOf(error)}`);
    return undefined;
  }
}

function addressSet(ips: readonly FloatingIp[]): Set<string> {
  return new Set(ips.map(({ floating_ip_address: address }) => address));
}

async function floatingOfAll({ api }: Services, context: Context): Promise<NeutronView> {
  const inProject = await api.inProject(context);
  const ips = await listFloatingIps(api, inProject, context);
  return { byServer: await byServer(api, ips, inProject, context), known: addressSet(ips) };
}

/** `others` are floating IPs that Neutron listed, and that do not lead to this server. */
function viewOfOne({ id }: Server, own: readonly FloatingIp[], others: FloatingIp[] = []): NeutronView {
  return { byServer: new Map([[id, own]]), known: addressSet([...own, ...others]) };
}

async function floatingOfOne({ api }: Services, server: Server, context: Context): Promise<NeutronView> {
  const own = await floatingIpsOn(api, server.id, context);
  const unconfirmed = floatingByNova(server).filter((ip) => !addressSet(own).has(ip));
  const others =
    unconfirmed.length === 0 ? [] : await listFloatingIps(api, { floating_ip_address: unconfirmed }, context);
  return viewOfOne(server, own, others);
}

async function extrasOf({ api }: Services, servers: readonly Server[], context: Context): Promise<Extras> {
  const inProject = await api.inProject(context);
  const attachedTo = (server: Server): { id: string }[] => server['os-extended-volumes:volumes_attached'];
  const hasNeutron = await api.has('network', context);
  const hasVolumes = servers.some((server) => attachedTo(server).length > 0);
  const listGroups = hasNeutron ? api.list(SECURITY_GROUPS, inProject, context) : undefined;
  const listVolumes = hasVolumes ? api.list(VOLUMES, {}, context) : undefined;
  const [groups, volumes] = await Promise.all([
    orWarn('security groups are shown only by name', listGroups, context),
    orWarn('volumes are shown only by id', listVolumes, context),
  ]);
  const volumeById = new Map(volumes?.map((volume) => [volume.id, volume]));
  // Nova gives only names, which need not be unique.
  const groupByName = new Map<string, NamedResource | undefined>();
  for (const group of groups ?? [])
    groupByName.set(group.name, groupByName.has(group.name) ? undefined : group);
  return (server) => ({
    securityGroups: server.security_groups.map((group) => groupByName.get(group.name) ?? group),
    volumes: attachedTo(server).map((attachment) => ({ ...volumeById.get(attachment.id), ...attachment })),
  });
}

async function machineBuilder(
  { api, lookups }: Services,
  servers: readonly Server[],
  floating: Promise<NeutronView>,
  context: Context,
): Promise<(server: Server, extras?: Extras) => ServerMachine> {
  const imageIds = servers.flatMap(({ image }) => image?.id ?? []);
  const [neutron, images, flavors, location] = await Promise.all([
    orWarn('floating IPs are as Nova last heard of them', floating, context),
    orWarn('images are shown by id', lookups.imageNames(imageIds, context), context),
    servers.some(({ flavor }) => flavor.original_name === undefined) ? lookups.flavors.get(context) : [],
    api.location(context),
  ]);
  return (server, extras) => {
    const { flavor, image } = server;
    return machineOf(server, {
      location,
      extras: extras?.(server),
      addresses: addressesOf(server, api.account.networks, neutron),
      image: images?.get(image?.id ?? '') || (image?.id ?? ''),
      size: flavor.original_name ?? flavors.find(({ id }) => id === flavor.id)?.name ?? flavor.id ?? '',
    });
  };
}

export async function listMachines(services: Services, context: ListContext): Promise<ServerMachine[]> {
  const servers = await services.servers.all(context);
  if (servers.length === 0) return [];
  const [describe, extras] = await Promise.all([
    machineBuilder(services, servers, floatingOfAll(services, context), context),
    context.details ? extrasOf(services, servers, context) : undefined,
  ]);
  return servers.map((server) => describe(server, extras));
}

/** A caller that knows the server's floating IPs passes them as `own`, so that an outage of Neutron cannot hide them. */
export async function describeOne(
  services: Services,
  server: Server,
  context: Context,
  own?: readonly FloatingIp[],
): Promise<ServerMachine> {
  const floating = own ? Promise.resolve(viewOfOne(server, own)) : floatingOfOne(services, server, context);
  return (await machineBuilder(services, [server], floating, context))(server);
}
