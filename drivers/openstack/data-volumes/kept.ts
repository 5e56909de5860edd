import { backOff, pollUntil, SettingError, within, type Context } from 'cloudctl/driver';
import { SERVERS, VOLUMES, type Volume } from '../api/resources.ts';
import { isBeingDeleted } from '../machine.ts';
import { isHalfMade } from '../marks.ts';
import type { Services } from '../services.ts';
import type { VmSettings } from '../settings/vm.ts';
import { describeEntry, entriesIn, isNewData, type Entry } from './entries.ts';
import { hasSizeOf } from './identify.ts';
import { entryOfLabel, isCarried, isLabelledFor, LABEL_KEYS } from './label.ts';

// Finds the data volumes that an earlier server of a VM left, for its next server.

/** By the position of the entry that each stands in for. */
export type KeptVolumes = ReadonlyMap<number, Volume>;

/** Cinder does not leave these states by itself. */
const STUCK = /^(?:error|maintenance|awaiting-transfer)/;

function unset(key: string, id: string): string {
  return `\`openstack volume unset --property ${key} ${id}\``;
}

function refusal(message: string): SettingError {
  return new SettingError('block_device_mapping_v2', message);
}

function obstacle({ id, metadata }: Volume, problem: string): SettingError {
  const kept = `volume ${id}, which was kept for ${metadata[LABEL_KEYS.vm]}`;
  return refusal(`${kept}, ${problem}. To go without it, run ${unset(LABEL_KEYS.vm, id)}`);
}

/** Cinder ignores a filter that the cloud does not allow, so the labels are checked here too. */
async function labelledFor(
  { api, provider }: Services,
  name: string,
  foreseen: readonly Volume[],
  context: Context,
): Promise<Volume[]> {
  const listed = await api.list(VOLUMES, { metadata: JSON.stringify({ [LABEL_KEYS.vm]: name }) }, context);
  const byId = new Map([...listed, ...foreseen].map((volume) => [volume.id, volume]));
  const volumes = [...byId.values()].filter(
    (volume) => isLabelledFor(volume, name) && volume.status !== 'deleting',
  );
  for (const volume of volumes) {
    const site = volume.metadata[LABEL_KEYS.site];
    if (site !== undefined && !(await provider.isThisSite(site)))
      throw obstacle(volume, `is another site's. To take it over, run ${unset(LABEL_KEYS.site, volume.id)}`);
  }
  return volumes;
}

function onlyVolumeOf(entry: Entry, candidates: readonly Volume[]): Volume | undefined {
  const [volume, ...others] = candidates;
  if (others.length > 0) {
    const ids = candidates.map(({ id }) => id).join(', ');
    throw refusal(
      `more than one volume was kept for ${describeEntry(entry)}: ${ids}. For each that is not wanted, run ${unset(LABEL_KEYS.vm, 'ID')}`,
    );
  }
  if (volume && !hasSizeOf(entry, volume))
    throw obstacle(
      volume,
      `has ${volume.size} GB, and ${describeEntry(entry)} asks for ${entry.size}. Set volume_size to ${volume.size}, or extend the volume if it is too small${volume.status === 'in-use' ? ', which --update does' : ''}`,
    );
  return volume;
}

export function isNamedBy(
  settings: Partial<VmSettings>,
  entries: readonly Entry[],
  { id, name }: Volume,
): boolean {
  const { boot_volume: boot, volumes = [], block_device_mapping: oldDevices = [] } = settings;
  const named = [
    boot,
    ...volumes.map(({ volume }) => volume),
    ...entries.map(({ sourceId }) => sourceId),
    ...oldDevices.map((device) => device.get('volume_id')).filter((each) => typeof each === 'string'),
  ];
  return named.some((each) => each === name || each?.toLowerCase() === id);
}

/**
 * It only reads. Rather than leave an entry to get a new volume while its data may be on another, it throws.
 * `foreseen` are volumes as a replacement or an update is going to leave them.
 */
export async function findKeptVolumes(
  services: Services,
  name: string,
  settings: VmSettings,
  context: Context,
  foreseen: readonly Volume[] = [],
): Promise<KeptVolumes> {
  const entries = entriesIn(settings);
  const own = entries.filter(isNewData);
  const kept = new Map<number, Volume>();
  if (own.length === 0) return kept;
  const volumes = await labelledFor(services, name, foreseen, context);
  for (const entry of own) {
    const candidates = volumes.filter(
      (each) => entryOfLabel(each, entries) === entry && (entry.stays || isCarried(each)),
    );
    const volume = onlyVolumeOf(entry, candidates);
    if (volume && isNamedBy(settings, entries, volume))
      throw obstacle(
        volume,
        `would be attached twice: for ${describeEntry(entry)}, and because the settings name it. Take one of those out`,
      );
    if (volume) kept.set(entry.position, volume);
  }
  const unserved = own.find(({ position, stays }) => stays && !kept.has(position));
  const spare = volumes.find(
    (each) => ![...kept.values()].includes(each) && !isNamedBy(settings, entries, each),
  );
  if (unserved && spare)
    throw obstacle(
      spare,
      `fits no entry that keeps its volume, while ${describeEntry(unserved)} would get a new one. To use it there, run \`openstack volume set --property ${LABEL_KEYS.entry}=${unserved.position} --property ${LABEL_KEYS.mount}= ${spare.id}\``,
    );
  return kept;
}

/** Throws unless the volume is free, or will be by itself. */
export async function requireAttachable({ api }: Services, volume: Volume, context: Context): Promise<void> {
  if (STUCK.test(volume.status))
    throw obstacle(volume, `is in the state ${volume.status}. Make it available`);
  if (volume.status !== 'in-use') return;
  for (const { server_id: id } of volume.attachments) {
    const holder = id === '' ? undefined : await api.get(SERVERS, id, context);
    if (holder?.status === 'SOFT_DELETED')
      throw obstacle(
        volume,
        `is attached to deleted server ${id}, which the cloud still keeps. Wait for that to end, or run \`openstack server delete --force ${id}\``,
      );
    if (holder && holder.status !== 'DELETED' && !isBeingDeleted(holder))
      throw obstacle(volume, `is attached to server ${holder.name} (${id}). Detach it`);
  }
}

/** Nova may have acted on a killed run's request. It then refuses this run's, which leads to that server's resume. */
async function isTakenByKilledRun(
  { servers }: Services,
  name: string,
  id: string,
  context: Context,
): Promise<boolean> {
  const begun = (await servers.named(name, context)).filter(
    (each) => isHalfMade(each) && !isBeingDeleted(each),
  );
  return begun.some((server) =>
    server['os-extended-volumes:volumes_attached'].some((each) => each.id === id),
  );
}

/** Waits for the kept volumes, since Cinder may let go of one only a while after its server is gone. */
export async function awaitKeptVolumes(
  services: Services,
  name: string,
  kept: KeptVolumes,
  seconds: number,
  { signal, log }: Context,
): Promise<void> {
  for (const { id } of kept.values()) {
    let status = 'unknown';
    const look = async (context: Context): Promise<true | undefined> => {
      const volume = await services.api.get(VOLUMES, id, context);
      if (!volume) throw refusal(`volume ${id}, which was kept for ${name}, has just been deleted`);
      status = volume.status;
      if (status === 'available' || (await isTakenByKilledRun(services, name, id, context))) return true;
      await requireAttachable(services, volume, context);
      return undefined;
    };
    const late = (): string =>
      `volume ${id}, which was kept for ${name}, is still ${status} after ${seconds} s (timeout); run this again once it is available`;
    await within({ seconds, signal, late }, (limit) =>
      pollUntil(() => look({ signal: limit, log }), { signal: limit, pause: (looks) => backOff(looks, 5) }),
    );
    log('info', `attaching volume ${id} again, which was kept for it`);
  }
}
