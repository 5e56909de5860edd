import type { Data } from 'cloudctl/driver';
import * as z from 'zod';
import type { Service } from '../login/account.ts';

// The resources that cloudctl reads, each with the fields that it relies on. The rest is kept for showing.

export interface ResourceType<T> {
  readonly service: Service;
  readonly path: string;
  /** The key that a list of them is wrapped in. */
  readonly many: string;
  /** The reply that holds a single one. */
  readonly one: z.ZodType<T>;
  /** Its list has only names, unless `/detail` is asked for. */
  readonly detail: boolean;
  readonly shape: z.ZodType<T>;
}

export const anyObject = z.record(z.string(), z.unknown());
/** Any JSON value is `Data`, so it needs no check. */
const json: z.ZodType<Data> = z.any();
const text = z
  .string()
  .nullish()
  .transform((value) => value ?? '');
const named = z.object({ id: z.string(), name: text }).catchall(json);

export type NamedResource = z.output<typeof named>;

/** Metadata should be text. Other values are converted, so that they neither fail a listing nor get lost in a rewrite. */
const metadataValue = z
  .unknown()
  .transform((value) => (typeof value === 'string' ? value : value === null ? '' : JSON.stringify(value)));
const address = z.object({ addr: z.string(), 'OS-EXT-IPS:type': z.string().default('fixed') }).catchall(json);
const attachment = z.object({ id: z.string(), delete_on_termination: z.boolean().optional() });

/** For a cell that is down, Nova gives a stub with little more than an id, and the status UNKNOWN. */
const server = named.extend({
  status: z.string(),
  tenant_id: text,
  created: text,
  metadata: z.record(z.string(), metadataValue).default({}),
  addresses: z.record(z.string(), z.array(address)).default({}),
  /** It is `""` for a server that boots from a volume. */
  image: z
    .union([z.object({ id: z.string().optional() }), z.string().transform(() => ({ id: undefined }))])
    .nullish(),
  /** From microversion 2.47 it has the name, and no id. */
  flavor: z
    .object({ id: z.string().optional(), original_name: z.string().optional() })
    .catchall(json)
    .default({}),
  fault: z.object({ code: z.number().optional(), message: text }).catchall(json).optional(),
  locked: z.boolean().optional(),
  key_name: z.string().nullish(),
  /** From microversion 2.26. */
  tags: z.array(z.string()).optional(),
  'OS-EXT-AZ:availability_zone': z.string().nullish(),
  security_groups: z.array(z.object({ name: text })).default([]),
  'OS-EXT-STS:task_state': z.string().nullish(),
  'os-extended-volumes:volumes_attached': z.array(attachment).default([]),
});

const port = z.object({
  id: z.string(),
  device_id: text,
  network_id: z.string(),
  fixed_ips: z.array(z.object({ ip_address: z.string(), subnet_id: text })),
  security_groups: z.array(z.string()).default([]),
  port_security_enabled: z.boolean().nullish(),
});

const floatingIp = z.object({
  id: z.string(),
  floating_ip_address: z.string(),
  floating_network_id: z.string(),
  fixed_ip_address: text,
  port_id: text,
  description: text,
  revision_number: z.number().optional(),
  tags: z.array(z.string()).optional(),
  port_details: z.object({ device_id: text }).nullish(),
  port_forwardings: z.array(z.unknown()).nullish(),
});

/** A key pair has no id but its name. */
const keyPair = z
  .object({ keypair: z.object({ name: z.string() }) })
  .transform(({ keypair: { name } }) => ({ id: name, name }));
const router = z.object({ id: z.string(), external_gateway_info: z.object({ network_id: text }).nullish() });
const volume = named.extend({
  status: z.string(),
  created_at: text,
  size: z.number().optional(),
  volume_type: text,
  snapshot_id: text,
  availability_zone: text,
  metadata: z.record(z.string(), metadataValue).default({}),
  attachments: z.array(z.object({ server_id: text, device: text }).catchall(json)).default([]),
  volume_image_metadata: z
    .object({ image_id: z.string().optional(), image_name: z.string().optional() })
    .catchall(json)
    .optional(),
});

export type Server = z.output<typeof server>;
export type Port = z.output<typeof port>;
export type FloatingIp = z.output<typeof floatingIp>;
export type Volume = z.output<typeof volume>;

/** How far Cinder's clock may be behind Nova's. */
export const SKEW_MS = 60_000;

/** Milliseconds since 1970. Cinder gives UTC without saying so. */
export function timeOf(time: string): number {
  return Date.parse(/(?:Z|[+-]\d\d:?\d\d)$/.test(time) ? time : `${time}Z`);
}

function resource<T>(service: Service, path: string, shape: z.ZodType<T>): ResourceType<T> {
  const many = path.replace(/^os-/, '').replace('-', '_');
  const unwrapped = anyObject.transform((body) => body[many.slice(0, -1)]);
  return { service, path, many, one: unwrapped.pipe(shape), detail: false, shape };
}

export const SERVERS = { ...resource('compute', 'servers', server), detail: true };
export const FLAVORS = { ...resource('compute', 'flavors', named), detail: true };
export const SERVER_GROUPS = resource('compute', 'os-server-groups', named);
export const KEY_PAIRS = resource('compute', 'os-keypairs', keyPair);
/** Glance does not wrap a single image. */
export const IMAGES = { ...resource('image', 'images', named), one: named };
export const NETWORKS = resource('network', 'networks', named);
export const SUBNETS = resource('network', 'subnets', named);
export const SECURITY_GROUPS = resource('network', 'security-groups', named);
export const PORTS = resource('network', 'ports', port);
export const ROUTERS = resource('network', 'routers', router);
export const FLOATING_IPS = resource('network', 'floatingips', floatingIp);
export const VOLUME_TYPES = { ...resource('block_storage', 'types', named), many: 'volume_types' };
export const VOLUMES = { ...resource('block_storage', 'volumes', volume), detail: true };
