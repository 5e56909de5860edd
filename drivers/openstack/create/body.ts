import { entriesIn, novaDevice, type Entry } from '../data-volumes/entries.ts';
import type { Metadata } from '../marks.ts';
import { isBootDevice } from '../settings/volumes.ts';
import type { CreateSpec } from './spec.ts';
import { isObject, deepMerge, toObject, type JsonObject } from './json.ts';

/** From this microversion Nova must be told to choose the network. */
const FIRST_WITH_AUTO = 37;
/** The fields of a device that say how to make its volume. Nova refuses some of them for one that exists. */
const OF_NEW_VOLUME = ['volume_size', 'volume_type', 'snapshot_id', 'image_id'];

export interface ServerRequest {
  readonly server: JsonObject;
  readonly 'os:scheduler_hints': JsonObject | undefined;
}

function unlessEmpty<T extends object>(items: T): T | undefined {
  return Object.keys(items).length > 0 ? items : undefined;
}

function bootDevice({ settings, image, bootVolume, defersTermination, volumes }: CreateSpec): JsonObject[] {
  const boot = {
    boot_index: 0,
    destination_type: 'volume',
    delete_on_termination: settings.terminate_volume && !defersTermination,
  };
  const fromImage = { ...boot, source_type: 'image', uuid: image?.id };
  if (bootVolume !== undefined) return [{ ...boot, source_type: 'volume', uuid: bootVolume.id }];
  if (settings.boot_from_volume)
    return [{ ...fromImage, volume_size: settings.volume_size, volume_type: settings.volume_type }];
  // Nova refuses a list of devices that lacks the one to boot from.
  const mapped = settings.block_device_mapping_v2;
  return image === undefined || volumes.length + mapped.length === 0 || mapped.some(isBootDevice)
    ? []
    : [{ ...fromImage, destination_type: 'local', delete_on_termination: true }];
}

/** Nova would delete a volume that exists already if the build failed, so `delete_on_termination` is switched on for it afterwards. */
function mappedDevice(entry: Entry, { kept, showsTags, canDefer }: CreateSpec): JsonObject {
  const { device, position, tag, source, stays } = entry;
  const deferred = stays ? {} : { delete_on_termination: false };
  if (source === 'volume' && canDefer) return { ...device, ...deferred };
  const volume = kept.get(position);
  if (!volume) return tag !== undefined && showsTags ? { ...device, tag } : device;
  const rest = Object.entries(device).filter(([field]) => !OF_NEW_VOLUME.includes(field));
  return { ...Object.fromEntries(rest), ...deferred, source_type: 'volume', uuid: volume.id };
}

function blockDevices(spec: CreateSpec): JsonObject[] {
  const kept = {
    boot_index: -1,
    source_type: 'volume',
    destination_type: 'volume',
    delete_on_termination: false,
  };
  return [
    ...entriesIn(spec.settings).map((entry) => mappedDevice(entry, spec)),
    ...bootDevice(spec),
    ...spec.volumes.map(({ id }) => ({ ...kept, uuid: id })),
  ];
}

/** The body of `POST /servers`. */
export function serverRequest(
  name: string,
  spec: CreateSpec,
  mark: Metadata,
  userData?: string,
): ServerRequest {
  const { settings, novaFields } = spec;
  const files = Object.entries(settings.files).map(([path, content]) => ({
    path,
    contents: Buffer.from(content.reveal()).toString('base64'),
  }));
  const server = {
    name,
    flavorRef: spec.flavor?.id,
    imageRef: settings.boot_from_volume ? '' : (spec.image?.id ?? ''),
    key_name: settings.key_name,
    availability_zone: settings.availability_zone,
    adminPass: settings.admin_pass?.reveal(),
    'OS-DCF:diskConfig': settings.disk_config,
    user_data: userData,
    metadata: settings.meta,
    personality: unlessEmpty(files),
    config_drive: settings.config_drive || undefined,
    security_groups: unlessEmpty(settings.security_groups.map((group) => ({ name: group }))),
    networks: unlessEmpty(spec.networks) ?? (spec.microversion >= FIRST_WITH_AUTO ? 'auto' : undefined),
    block_device_mapping: unlessEmpty(settings.block_device_mapping.map(novaDevice)),
    block_device_mapping_v2: unlessEmpty(blockDevices(spec)),
    tags: unlessEmpty(settings.tags),
  };
  const hints = {
    ...toObject(settings.scheduler_hints),
    ...(spec.group !== undefined && { group: spec.group.id }),
  };
  return {
    server: [novaFields, { metadata: mark }].reduce(deepMerge, server),
    'os:scheduler_hints': unlessEmpty(hints),
  };
}

/** Every id in the request's block devices. A volume of the server's that is not among them was made for it. */
export function devicesNamedIn({ server }: ServerRequest): Set<string> {
  const devices = [server['block_device_mapping'], server['block_device_mapping_v2']].flat().filter(isObject);
  const ids = devices.flatMap((device) => [device['uuid'], device['volume_id']]);
  return new Set(ids.filter((id) => typeof id === 'string').map((id) => id.toLowerCase()));
}
