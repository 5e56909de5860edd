import { SettingError, type Context } from 'cloudctl/driver';
import { NEWEST_MICROVERSION } from '../api/endpoints.ts';
import type { FloatingIp, NamedResource, Volume } from '../api/resources.ts';
import { describeEntry, entriesIn, FIRST_SHOWING_TAGS } from '../data-volumes/entries.ts';
import { findKeptVolumes, type KeptVolumes } from '../data-volumes/kept.ts';
import { BadName, type Lookup } from '../lookups.ts';
import type { Services } from '../services.ts';
import type { Nic, VmSettings } from '../settings/vm.ts';
import type { EffectiveSettings } from './extra.ts';

// Looks up all that a VM's settings refer to. This only reads, so a wrong name leaves nothing to undo.

const LAST_WITH_FILES = 56;
const FIRST_WITH_TAGS = 52;
const FIRST_WITH_VOLUME_TYPE = 67;

export interface NicSpec {
  readonly uuid?: string | undefined;
  readonly port?: string | undefined;
  readonly fixed_ip?: string | undefined;
  readonly tag?: string | undefined;
}

/** Where the floating IP is to come from. An automatic one is given only if it is needed and can be had. */
export interface FloatingIpSource {
  readonly kind: 'none' | 'given' | 'pool' | 'automatic';
  /** The external networks that it may be on. */
  readonly pools: readonly string[];
  /** The address that `ips` gives. */
  readonly ip?: FloatingIp;
}

const NO_FLOATING_IP: FloatingIpSource = { kind: 'none', pools: [] };

/** The part of a spec that still matters once the server is built. */
export interface Networking {
  readonly networks: readonly NicSpec[];
  readonly address: FloatingIpSource;
  readonly natDestination: string | undefined;
  readonly reusesIps: boolean;
}

export interface CreateSpec extends Networking, EffectiveSettings {
  readonly microversion: number;
  readonly flavor: NamedResource | undefined;
  readonly image: NamedResource | undefined;
  readonly bootVolume: NamedResource | undefined;
  /** `terminate_volume` is switched on only after the build, since Nova deletes such a volume when a build fails. */
  readonly defersTermination: boolean;
  /** Nova can be told after the build to delete a volume with the server. */
  readonly canDefer: boolean;
  readonly volumes: readonly NamedResource[];
  readonly kept: KeptVolumes;
  /** Nova shows the tags of attached volumes, so they can tell volumes apart. */
  readonly showsTags: boolean;
  readonly group: NamedResource | undefined;
}

/** Gets each lookup's error, which is a `SettingError` for a wrong name. If it returns, the spec goes without that part. */
type OnError = (error: unknown) => undefined;

function rethrow(error: unknown): never {
  throw error;
}

/** Turns a wrong name into an error of the setting that has it. */
export function blameSetting<T>(setting: string, lookup: Promise<T>): Promise<T> {
  return lookup.catch((error: unknown) => {
    throw error instanceof BadName ? new SettingError(setting, error.message) : error;
  });
}

async function lookUp(
  setting: string,
  lookup: Lookup,
  name: string | undefined,
  context: Context,
): Promise<NamedResource | undefined> {
  return name === undefined ? undefined : blameSetting(setting, lookup.get(context, name));
}

function microversionFor(settings: VmSettings, negotiated: number): number {
  const { files, tags, volume_type: type } = settings;
  const tagged = entriesIn(settings).find(({ tag, mount }) => tag !== undefined && mount !== undefined);
  if (tagged && negotiated < FIRST_SHOWING_TAGS)
    throw new SettingError(
      'block_device_mapping_v2',
      `${describeEntry(tagged)} cannot be mounted: telling its volume from another of that size needs Nova's microversion 2.${FIRST_SHOWING_TAGS}, and 2.${negotiated} is in use; give them different sizes`,
    );
  const version = Object.keys(files).length > 0 ? Math.min(negotiated, LAST_WITH_FILES) : negotiated;
  const limit = version < negotiated ? `'files' ends with 2.${version}` : `2.${version} is in use`;
  const tooOld = (setting: string, first: number): SettingError =>
    new SettingError(setting, `'${setting}' needs Nova's microversion 2.${first}, and ${limit}`);
  if (tags.length > 0 && version < FIRST_WITH_TAGS) throw tooOld('tags', FIRST_WITH_TAGS);
  if (type && version < FIRST_WITH_VOLUME_TYPE) throw tooOld('volume_type', FIRST_WITH_VOLUME_TYPE);
  return version;
}

export function portOf(nic: Nic): string | undefined {
  return nic.port ?? nic['port-id'];
}

function resolveNics({ api, lookups }: Services, settings: VmSettings, context: Context): Promise<NicSpec>[] {
  const defaults = api.account.networks.filter((role) => role.default_interface).map(({ name }) => name);
  const names = settings.network.length > 0 ? settings.network : defaults;
  const nics: Nic[] = settings.nics.length > 0 ? settings.nics : names.map((name) => ({ 'net-name': name }));
  const setting = settings.nics.length > 0 ? 'nics' : 'network';
  return nics.map(async (nic) => ({
    uuid: nic['net-id'] ?? (await lookUp(setting, lookups.network, nic['net-name'], context))?.id,
    port: portOf(nic),
    fixed_ip: nic['v4-fixed-ip'] ?? nic['v6-fixed-ip'] ?? nic.fixed_ip,
    tag: nic.tag,
  }));
}

/** An address from `ips` may be attached already, but only to one of `ports`. */
async function resolveFloatingIp(
  { api, lookups }: Services,
  settings: VmSettings,
  ports: readonly string[],
  context: Context,
): Promise<FloatingIpSource> {
  const pool = settings.ip_pool;
  const [address] = settings.ips;
  const setting = pool ? 'ip_pool' : 'ips';
  const refusal = (message: string): SettingError => new SettingError(setting, message);
  const isAvailable = await api.hasFloatingIps(context);
  if (!isAvailable && (pool ?? address) !== undefined) {
    const reason = api.account.usesFloatingIps ? 'this cloud has no Neutron' : 'floating_ip_source is none';
    throw refusal(`'${setting}' needs floating IPs, and ${reason}`);
  }
  if (pool !== undefined) {
    const network = await blameSetting(setting, lookups.network.get(context, pool));
    if (network['router:external'] === false)
      throw refusal(`'ip_pool' names '${pool}', which is not an external network`);
    return { kind: 'pool', pools: [network.id] };
  }
  if (address !== undefined) {
    const ip = await lookups.floatingIp.get(context, address);
    if (!ip) throw refusal(`'ips' names ${address}, which is not a floating IP of this project`);
    if (ip.port_id !== '' && !ports.includes(ip.port_id))
      throw refusal(`floating IP ${address} is in use on port ${ip.port_id}, and is not taken from it`);
    return { kind: 'given', ip, pools: [ip.floating_network_id] };
  }
  if (!isAvailable || !settings.auto_ip || api.account.private) return NO_FLOATING_IP;
  const sources = api.account.networks.filter((role) => role.nat_source);
  const named = await Promise.all(
    sources.map(({ name }) => blameSetting('networks', lookups.network.get(context, name))),
  );
  const pools = named.length > 0 ? named.map(({ id }) => id) : await lookups.pools.get(context);
  return { kind: 'automatic', pools };
}

/** `serverPorts` are the ports of the server, if it exists already. */
export async function resolveNetworking(
  services: Services,
  settings: VmSettings,
  serverPorts: readonly string[],
  context: Context,
  onError: OnError = rethrow,
): Promise<Networking> {
  const { api, lookups } = services;
  const natName = settings.nat_destination ?? api.account.networks.find((role) => role.nat_destination)?.name;
  const ports = [...serverPorts, ...settings.nics.flatMap((nic) => portOf(nic) ?? [])];
  const [nics, address, natDestination] = await Promise.all([
    Promise.all(resolveNics(services, settings, context).map((nic) => nic.catch(onError))),
    resolveFloatingIp(services, settings, ports, context).catch(onError),
    lookUp('nat_destination', lookups.network, natName, context).catch(onError),
  ]);
  return {
    networks: nics.map((nic) => nic ?? {}),
    address: address ?? NO_FLOATING_IP,
    natDestination: natDestination?.id,
    reusesIps: settings.reuse_ips,
  };
}

/** What the server that is to be replaced will leave. */
export interface Legacy {
  readonly ports: readonly string[];
  /** Its volumes, with the labels that they will have. */
  readonly volumes: readonly Volume[];
}

export async function resolveSpec(
  services: Services,
  name: string,
  { settings, novaFields }: EffectiveSettings,
  context: Context,
  onError: OnError = rethrow,
  legacy?: Legacy,
): Promise<CreateSpec> {
  const { api, lookups } = services;
  const imageName = settings.boot_volume === undefined ? settings.image : undefined;
  const volumeLookups = settings.volumes.map(({ volume }) =>
    lookUp('volumes', lookups.volume, volume, context),
  );
  const negotiating = api.microversion(context);
  const [negotiated = 0, microversion = 0, flavor, image, bootVolume, volumes, kept, group, networking] =
    await Promise.all([
      negotiating.catch(onError),
      negotiating.then((newest) => microversionFor(settings, newest)).catch(onError),
      lookUp('flavor', lookups.flavor, settings.flavor, context).catch(onError),
      lookUp('image', lookups.image, imageName, context).catch(onError),
      lookUp('boot_volume', lookups.volume, settings.boot_volume, context).catch(onError),
      Promise.all(volumeLookups.map((volume) => volume.catch(onError))),
      findKeptVolumes(services, name, settings, context, legacy?.volumes).catch(onError),
      lookUp('group', lookups.group, settings.group, context).catch(onError),
      resolveNetworking(services, settings, legacy?.ports ?? [], context, onError),
    ]);
  if (image) lookups.cacheImageName(image);
  return {
    settings,
    novaFields,
    microversion,
    flavor,
    image,
    bootVolume,
    defersTermination:
      bootVolume !== undefined && settings.terminate_volume && negotiated >= NEWEST_MICROVERSION,
    canDefer: negotiated >= NEWEST_MICROVERSION,
    volumes: volumes.filter((volume) => volume !== undefined),
    kept: kept ?? new Map(),
    showsTags: negotiated >= FIRST_SHOWING_TAGS,
    group,
    ...networking,
  };
}
