import { CloudError, type Context } from 'cloudctl/driver';
import type { Api, Call, Query } from './api/api.ts';
import { hasStatus, ifPresent } from './api/errors.ts';
import { FLOATING_IPS, PORTS, type FloatingIp } from './api/resources.ts';
import { retryIf } from './api/retry-if.ts';
import { allocationDescription } from './marks.ts';

/** The list is empty on a cloud without Neutron, or without its router extension. */
export async function listFloatingIps(api: Api, query: Query, context: Context): Promise<FloatingIp[]> {
  if (!(await api.hasFloatingIps(context))) return [];
  return (await ifPresent(api.list(FLOATING_IPS, query, context))) ?? [];
}

/** The floating IPs that lead to each server, by its id. `ports` is the query for their ports, if Neutron gives no `port_details`. */
export async function byServer(
  api: Api,
  ips: readonly FloatingIp[],
  ports: Query,
  context: Context,
): Promise<Map<string, FloatingIp[]>> {
  const attached = ips.filter(({ port_id: port }) => port !== '');
  const listed = attached.every((ip) => ip.port_details) ? [] : await api.list(PORTS, ports, context);
  const devices = new Map(listed.map(({ id, device_id: device }) => [id, device]));
  const groups = new Map<string, FloatingIp[]>();
  for (const ip of attached) {
    const server = ip.port_details?.device_id ?? devices.get(ip.port_id) ?? '';
    groups.set(server, [...(groups.get(server) ?? []), ip]);
  }
  return groups;
}

/** All the floating IPs that lead to a server. */
export async function floatingIpsOn(api: Api, server: string, context: Context): Promise<FloatingIp[]> {
  const ports = (await api.hasFloatingIps(context))
    ? await api.list(PORTS, { device_id: server }, context)
    : [];
  // Neutron ignores an empty filter, and would list everything.
  return ports.length === 0 ? [] : listFloatingIps(api, { port_id: ports.map(({ id }) => id) }, context);
}

export interface Allocations {
  readonly all: readonly FloatingIp[];
  /** Those that lead to the server. */
  readonly attached: readonly FloatingIp[];
  /** Those that lead nowhere. */
  readonly loose: readonly FloatingIp[];
}

/** The floating IPs that cloudctl allocated for a server, wherever they are now. */
export async function allocatedFor(api: Api, server: string, context: Context): Promise<FloatingIp[]> {
  const description = allocationDescription(server);
  return (await listFloatingIps(api, { description }, context)).filter(
    (ip) => ip.description === description,
  );
}

/** The same floating IPs, sorted by where they lead. */
export async function allocationsOf(api: Api, server: string, context: Context): Promise<Allocations> {
  const all = await allocatedFor(api, server, context);
  const attached = (await byServer(api, all, { device_id: server }, context)).get(server) ?? [];
  return { all, attached, loose: all.filter(({ port_id: port }) => port === '') };
}

/** Reads a floating IP, and sends the change that `decide` gives, if any, with `If-Match`. Resolves to the IP as it was last read. */
export async function changeIfUnchanged(
  api: Api,
  id: string,
  decide: (ip: FloatingIp) => Call | undefined,
  context: Context,
): Promise<FloatingIp | undefined> {
  const attempt = async (): Promise<FloatingIp | undefined> => {
    const ip = await api.get(FLOATING_IPS, id, context);
    const request = ip && decide(ip);
    if (!ip || !request) return ip;
    const { revision_number: revision } = ip;
    const headers = revision === undefined ? undefined : { 'if-match': `revision_number=${revision}` };
    const sending = api.change(FLOATING_IPS, [id], { ...request, headers }, context);
    await (request.method === 'DELETE' ? ifPresent(sending) : sending);
    return ip;
  };
  return retryIf(attempt, (error) => hasStatus(error, 409, 412), { tries: 5 }, context);
}

/** Gives an address back to the cloud, unless it has meanwhile been put on a port other than `port`. */
export async function release(api: Api, id: string, port: string, context: Context): Promise<void> {
  const decide = (ip: FloatingIp): Call => {
    if (![port, ''].includes(ip.port_id))
      throw new CloudError(`${ip.floating_ip_address} now leads to another port, ${ip.port_id}`);
    return { method: 'DELETE' };
  };
  await changeIfUnchanged(api, id, decide, context);
}

export function isFree(ip: FloatingIp): boolean {
  return ip.port_id === '' && !ip.port_forwardings?.length;
}
