import { backOff, CloudError, pollUntil, sleep, type CreateContext } from 'cloudctl/driver';
import { fixedAddresses } from '../addresses.ts';
import type { Api, Call } from '../api/api.ts';
import { ApiError, hasStatus, isOutcomeUnknown } from '../api/errors.ts';
import { FLOATING_IPS, PORTS, type FloatingIp, type Port, type Server } from '../api/resources.ts';
import { allocatedFor, changeIfUnchanged, isFree, listFloatingIps, release } from '../floating-ips.ts';
import { allocationDescription } from '../marks.ts';
import { heldFor } from '../replace/held-ips.ts';
import type { Services } from '../services.ts';
import {
  attachIfFree,
  claim,
  claimsFor,
  dropClaims,
  isClaimedForAnother,
  type PortAddress,
} from './claim-ip.ts';
import type { Networking } from './spec.ts';

// Gives a new server its floating IP.

const MOST_ALLOCATIONS = 4;
const MOST_CLAIMS = 8;
const EXHAUSTED = 'IpAddressGenerationFailure';

export interface IpRequest extends Networking {
  readonly server: Server;
  /** Another run began this create, and may have allocated, claimed or attached an address already. */
  readonly resuming: boolean;
}

/** No router joins the port to the pool, or the pool has no IPv4 subnet, or no address left. */
function isUnusablePool(error: unknown): error is ApiError {
  if (!(error instanceof ApiError)) return false;
  return (
    error.code === 'ExternalGatewayForFloatingIPNotFound' ||
    error.code === EXHAUSTED ||
    error.message.includes('does not contain any IPv4 subnet')
  );
}

/** The server's IPv4 addresses that could get the floating IP, in the order of its networks. */
function targetsOf(ports: readonly Port[], { networks, natDestination }: Networking): PortAddress[] {
  const position = (port: Port): number =>
    networks.findIndex((nic) => nic.port === port.id || nic.uuid === port.network_id);
  return ports
    .filter(({ network_id: network }) => network === (natDestination ?? network))
    .toSorted((a, b) => position(a) - position(b))
    .flatMap(({ id, fixed_ips: ips }) =>
      ips.map(({ ip_address: ip }) => ({ port_id: id, fixed_ip_address: ip })),
    )
    .filter(({ fixed_ip_address: ip }) => !ip.includes(':'));
}

/** An undo does not release an address that existed before. It detaches it, since the port may outlive the server. */
function detachOnUndo(api: Api, ip: FloatingIp, target: PortAddress, context: CreateContext): void {
  const detach = (current: FloatingIp): Call | undefined =>
    current.port_id === target.port_id
      ? { method: 'PUT', body: { floatingip: { port_id: null } } }
      : undefined;
  context.onUndo(`the use of floating IP ${ip.floating_ip_address}`, async (undoing) => {
    await changeIfUnchanged(api, ip.id, detach, undoing);
  });
}

async function attachGiven(
  api: Api,
  ip: FloatingIp,
  target: PortAddress,
  context: CreateContext,
): Promise<FloatingIp> {
  const what = `floating IP ${ip.floating_ip_address}`;
  detachOnUndo(api, ip, target, context);
  const tryClaim = async (): Promise<FloatingIp | undefined> => {
    let result = await claim(api, ip.id, target, context);
    if (result === 'no-tags') result = await attachIfFree(api, ip.id, target, context);
    if (result === 'taken') throw new CloudError(`${what} has just been taken, and is left where it is`);
    return typeof result === 'object' ? result : undefined;
  };
  // The pauses are random, so that one of two competing runs gets through.
  const pause = (looks: number): number => backOff(looks + 1, 8) * Math.random();
  const attached = await pollUntil(tryClaim, { signal: context.signal, pause }, { looks: MOST_CLAIMS });
  if (attached) return attached;
  throw new CloudError(`another run has claimed ${what}; if none is running, remove its cloudctl-claim tag`);
}

/** Attaches an unattached address of the project, if there is one that no node names and no other run has claimed. */
async function attachSpare(
  { api, lookups, reservations }: Services,
  pool: string,
  target: PortAddress,
  context: CreateContext,
): Promise<FloatingIp | undefined> {
  const spare = await lookups.spareIps.get(context, pool);
  const isUsable = (ip: FloatingIp): boolean =>
    !reservations.ips.has(ip.floating_ip_address) && !isClaimedForAnother(ip, target.port_id, api.time);
  for (;;) {
    const usable = spare.filter(isUsable);
    const claimedEarlier = usable.find((each) => claimsFor(each, target.port_id).length > 0);
    // The choice is random, so that two runs seldom want the same address.
    const ip = claimedEarlier ?? usable[Math.floor(Math.random() * usable.length)];
    if (!ip) return undefined;
    spare.splice(spare.indexOf(ip), 1);
    detachOnUndo(api, ip, target, context);
    const result = await claim(api, ip.id, target, context).catch((error: unknown) => {
      if (isUnusablePool(error)) spare.push(ip);
      throw error;
    });
    if (typeof result === 'object') return result;
  }
}

/** A new address is attached as it is allocated, so it is never free for another run to take. */
async function allocate(
  api: Api,
  pool: string,
  server: Server,
  target: PortAddress,
  context: CreateContext,
): Promise<FloatingIp> {
  const description = allocationDescription(server.id);
  context.onUndo(`any floating IP described as '${description}'`, async (undoing) => {
    for (const { id } of await allocatedFor(api, server.id, undoing))
      await release(api, id, target.port_id, undoing);
  });
  const body = { floatingip: { floating_network_id: pool, description, ...target } };
  const call = { method: 'POST', body, once: true };
  for (let tries = 1; ; tries++) {
    try {
      return await api.fetch('network', FLOATING_IPS.path, FLOATING_IPS.one, context, call);
    } catch (error) {
      // Neutron gives a fixed address only one floating IP of a pool, so a 409 may mean that an earlier try worked.
      if (!isOutcomeUnknown(error) && !(tries > 1 && hasStatus(error, 409))) throw error;
      await sleep(backOff(tries + 1, 8), context.signal);
      const [ip] = await allocatedFor(api, server.id, context);
      if (ip) return ip;
      if (tries === MOST_ALLOCATIONS) throw error;
    }
  }
}

/** Resolves to the new floating IP, or to Neutron's refusals. A project may not see its routers, so each pool is tried. */
async function attachAny(
  services: Services,
  request: IpRequest,
  ports: readonly Port[],
  context: CreateContext,
): Promise<FloatingIp | ApiError[]> {
  const { api } = services;
  const { server, address, reusesIps, resuming } = request;
  const leftOver = resuming ? (await allocatedFor(api, server.id, context)).filter(isFree) : [];
  const held = address.ip
    ? []
    : await heldFor(services, server.name, await services.lookups.heldIps.get(context));
  const heldIn = (pool: string): FloatingIp | undefined =>
    held.find(
      (ip) => ip.floating_network_id === pool && !services.reservations.ips.has(ip.floating_ip_address),
    );
  const pools = address.pools.toSorted((a, b) => Number(!heldIn(a)) - Number(!heldIn(b)));
  const attach = async (pool: string, target: PortAddress): Promise<FloatingIp> => {
    if (address.ip) return attachGiven(api, address.ip, target, context);
    // No other run takes an address that was allocated for this server or kept for its VM, so it needs no claim.
    const inherited = heldIn(pool);
    if (inherited) detachOnUndo(api, inherited, target, context);
    const own = inherited ?? leftOver.find((ip) => ip.floating_network_id === pool);
    const result = own && (await attachIfFree(api, own.id, target, context));
    if (typeof result === 'object') return result;
    const spare = reusesIps ? await attachSpare(services, pool, target, context) : undefined;
    return spare ?? allocate(api, pool, server, target, context);
  };
  const refusals: ApiError[] = [];
  for (const target of targetsOf(ports, request)) {
    for (const pool of pools) {
      try {
        return await attach(pool, target);
      } catch (error) {
        if (!isUnusablePool(error)) throw error;
        refusals.push(error);
      }
    }
  }
  return refusals;
}

/** Resolves to the floating IPs that the server then has, or to `undefined` if Neutron was not asked for them. */
export async function assignFloatingIp(
  services: Services,
  request: IpRequest,
  context: CreateContext,
): Promise<FloatingIp[] | undefined> {
  const { api } = services;
  const { server, address, resuming } = request;
  const { pools } = address;
  const isOptional = address.kind === 'automatic';
  const hasPublicIpv4 = fixedAddresses(server, api.account.networks).some(
    ({ ip, kinds }) => kinds.includes('public') && !ip.includes(':'),
  );
  if (address.kind === 'none' || (isOptional && (hasPublicIpv4 || pools.length === 0))) return undefined;
  const ports = await api.list(PORTS, { device_id: server.id }, context);
  // A server on an external network with a private range needs none either, and Neutron would check the quota first.
  if (isOptional && ports.some((port) => pools.includes(port.network_id))) return undefined;

  const oldPorts = resuming ? ports.map(({ id }) => id) : request.networks.flatMap(({ port }) => port ?? []);
  const existing = oldPorts.length === 0 ? [] : await listFloatingIps(api, { port_id: oldPorts }, context);
  for (const ip of existing) await dropClaims(api, ip.id, claimsFor(ip, ip.port_id), context);
  const isWanted = (ip: FloatingIp): boolean =>
    address.ip ? ip.id === address.ip.id : pools.includes(ip.floating_network_id);
  if (existing.some(isWanted)) return existing;

  const result = await attachAny(services, request, ports, context);
  if (!Array.isArray(result)) return [...existing, result];
  const noAddress = `the server has no IPv4 address${request.natDestination ? ' on its nat_destination' : ''}`;
  const exhausted = result.find(({ code }) => code === EXHAUSTED);
  const reason = (exhausted ?? result[0])?.message ?? noAddress;
  if (exhausted || !isOptional) throw new CloudError(`no floating IP can be attached: ${reason}`);
  context.log('info', `it gets no floating IP: ${reason}`);
  return existing;
}
