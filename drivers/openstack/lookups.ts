import { CloudError, type Context } from 'cloudctl/driver';
import * as z from 'zod';
import type { Api, Query } from './api/api.ts';
import { ifPresent } from './api/errors.ts';
import {
  FLAVORS,
  IMAGES,
  KEY_PAIRS,
  NETWORKS,
  PORTS,
  ROUTERS,
  SECURITY_GROUPS,
  SERVER_GROUPS,
  VOLUME_TYPES,
  VOLUMES,
  type FloatingIp,
  type NamedResource,
  type ResourceType,
} from './api/resources.ts';
import { SharedCache } from './api/shared-cache.ts';
import { isFree, listFloatingIps } from './floating-ips.ts';
import { holderIn, isAllocationDescription } from './marks.ts';

const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;
const MOST_SUGGESTED = 20;
/** As many ids as a URL safely holds. */
const IDS_A_REQUEST = 100;
/** Glance's pages are short unless more is asked for. */
export const GLANCE_PAGE = { limit: '1000' };

const zoneList = z.object({
  availabilityZoneInfo: z.array(
    z.object({ zoneName: z.string(), zoneState: z.object({ available: z.boolean() }) }),
  ),
});

type NamedType = ResourceType<NamedResource>;
type ByName = (name: string) => Query;

/** A name matches nothing in the cloud, or more than one thing. */
export class BadName extends CloudError {
  override readonly name: string = 'BadName';
}

export function unlessBadName<T>(lookup: Promise<T>): Promise<T | undefined> {
  return lookup.catch((error: unknown) => {
    if (error instanceof BadName) return undefined;
    throw error;
  });
}

export function isUuid(text: string): boolean {
  return UUID.test(text);
}

export function noSuch(what: string, wanted: string, others: readonly string[]): BadName {
  const names = others.length > MOST_SUGGESTED ? '' : others.join(', ');
  return new BadName(`there is no ${what} '${wanted}'${names && `; there is: ${names}`}`);
}

/** An id wins over a name. `candidates` may hold near misses, since the services' filters ignore case. */
function pick(what: string, wanted: string, candidates: readonly NamedResource[]): NamedResource {
  const byId = candidates.filter(({ id }) => id === wanted.toLowerCase() || id === wanted);
  const [match, ...others] = byId.length > 0 ? byId : candidates.filter(({ name }) => name === wanted);
  if (match && others.length > 0) {
    const ids = [match, ...others].map(({ id }) => id).join(', ');
    throw new BadName(`more than one ${what} is named '${wanted}'; use one of their ids: ${ids}`);
  }
  if (match) return match;
  const names = candidates.map(({ name }) => name);
  throw noSuch(what, wanted, names);
}

/** Without `eq:`, Glance takes what stands before a colon for an operator. */
function imagesNamed(name: string): Query {
  return { name: `eq:${name}`, status: 'active', ...GLANCE_PAGE };
}

export interface Lookup {
  get(context: Context, nameOrId: string): Promise<NamedResource>;
}

/** Resolves names to resources. The cloud is asked about each name once a run. */
export class Lookups {
  readonly #api: Api;
  readonly #imageNames = new Map<string, string>();

  readonly flavors = this.#listing(FLAVORS);
  readonly keyPairs = this.#listing(KEY_PAIRS);
  /** Without `is_public`, an administrator is shown no private type. */
  readonly volumeTypes = this.#listing(VOLUME_TYPES, { is_public: 'None' });
  readonly securityGroups = this.#candidates(SECURITY_GROUPS);
  readonly ports = this.#cached((context, id) => this.#api.list(PORTS, { id }, context));

  readonly flavor: Lookup = {
    get: async (context, wanted) => pick('flavor', wanted, await this.flavors.get(context)),
  };
  readonly image = this.#lookup('image', IMAGES, imagesNamed);
  readonly network = this.#lookup('network', NETWORKS);
  readonly volume = this.#lookup('volume', VOLUMES);
  /** An administrator is shown the groups of every project, and each has one named `default`. */
  readonly securityGroup: Lookup = {
    get: async (context, wanted) => {
      const { project_id: project } = await this.#api.inProject(context);
      const all = await this.securityGroups.get(context, wanted);
      const own = all.filter((group) => group['project_id'] === project);
      return pick('security group', wanted, own.length > 0 ? own : all);
    },
  };
  readonly group = this.#lookup('server group', SERVER_GROUPS, () => ({}));

  /** The project's routers, or `undefined` if Neutron has none at all. */
  readonly routers = this.#cached(async (context) =>
    ifPresent(this.#api.list(ROUTERS, await this.#api.inProject(context), context)),
  );

  /** The ids of the external networks. Those that the project's routers lead to come first. */
  readonly pools = this.#cached(async (context) => {
    const [external, routers] = await Promise.all([
      this.#api.list(NETWORKS, { 'router:external': 'true' }, context),
      this.routers.get(context),
    ]);
    // A Neutron without routers has no floating IPs either.
    if (!routers) return [];
    const gateways = routers.flatMap(({ external_gateway_info: gateway }) => gateway?.network_id || []);
    return [...new Set([...gateways, ...external.map(({ id }) => id)])];
  });

  /** The project's floating IP with this address. */
  readonly floatingIp = this.#cached(async (context, address) => {
    const query = { floating_ip_address: address, ...(await this.#api.inProject(context)) };
    const found = await listFloatingIps(this.#api, query, context);
    return found.find((ip) => ip.floating_ip_address === address);
  });

  /** The unattached floating IPs of a pool. A VM removes one from this list before it tries to attach it. */
  readonly spareIps = this.#cached(async (context, pool) => {
    const query = { floating_network_id: pool, ...(await this.#api.inProject(context)) };
    const all = await listFloatingIps(this.#api, query, context);
    // One that cloudctl allocated is about to be released by a destroy, or was taken off its server to be kept.
    return all.filter(
      (ip) => isFree(ip) && !isAllocationDescription(ip.description) && !holderIn(ip.description),
    );
  });

  /** The unattached floating IPs that a replacement has tied to a VM. */
  readonly heldIps = this.#cached(async (context) => {
    const all = await listFloatingIps(this.#api, await this.#api.inProject(context), context);
    return all.filter((ip) => isFree(ip) && holderIn(ip.description));
  });

  /** The availability zones that are available. */
  readonly zones = this.#cached(async (context) => {
    const reply = await this.#api.fetch('compute', 'os-availability-zone', zoneList, context);
    return reply.availabilityZoneInfo.filter((zone) => zone.zoneState.available).map((zone) => zone.zoneName);
  });

  constructor(api: Api) {
    this.#api = api;
  }

  /** These have just come off a server that is replaced, so what the precheck learnt of them is out of date. */
  forgetFloatingIps(ips: readonly FloatingIp[]): void {
    this.heldIps.forget();
    for (const ip of ips) this.floatingIp.forget(ip.floating_ip_address);
  }

  /** Saves asking for the name of an image that has just been looked up. */
  cacheImageName({ id, name }: NamedResource): void {
    this.#imageNames.set(id, name);
  }

  /** The name of an image that is gone is empty. */
  async imageNames(ids: readonly string[], context: Context): Promise<ReadonlyMap<string, string>> {
    const unknown = [...new Set(ids)].filter((id) => !this.#imageNames.has(id));
    for (let start = 0; start < unknown.length; start += IDS_A_REQUEST) {
      const some = unknown.slice(start, start + IDS_A_REQUEST);
      const images = await this.#api.list(IMAGES, { id: `in:${some.join(',')}`, ...GLANCE_PAGE }, context);
      for (const id of some) this.#imageNames.set(id, images.find((image) => image.id === id)?.name ?? '');
    }
    return this.#imageNames;
  }

  #cached<T>(work: (context: Context, key: string) => Promise<T>): SharedCache<T> {
    return new SharedCache((key) => work(this.#api.shared, key));
  }

  #listing(type: NamedType, query: Query = {}): SharedCache<NamedResource[]> {
    return this.#cached((context) => this.#api.list(type, query, context));
  }

  /** The resources that a name or an id may refer to. */
  #candidates(type: NamedType, byName: ByName = (name) => ({ name })): SharedCache<NamedResource[]> {
    return this.#cached(async (context, wanted) => {
      const found = isUuid(wanted) ? await this.#api.get(type, wanted, context) : undefined;
      return found ? [found] : this.#api.list(type, byName(wanted), context);
    });
  }

  /** The candidates are kept and not the choice, so that a wrong name too is asked about only once. */
  #lookup(what: string, type: NamedType, byName?: ByName): Lookup {
    const candidates = this.#candidates(type, byName);
    return { get: async (context, wanted) => pick(what, wanted, await candidates.get(context, wanted)) };
  }
}
