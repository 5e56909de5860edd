import { backOff, CloudError, pollUntil, within } from 'cloudctl/driver';
import { hasStatus } from '../api/errors.ts';
import { VOLUMES, type Volume } from '../api/resources.ts';
import type { Entry } from '../data-volumes/entries.ts';
import { CARRIED, labelFor, NO_ID_YET, type Owner } from '../data-volumes/label.ts';
import { setVolumeMetadata } from '../data-volumes/labelling.ts';
import type { Comparison } from '../drift/comparison.ts';
import { attachmentsOf } from '../volumes.ts';
import { planVolumes } from './volume-plan.ts';

// Makes, attaches and extends a server's volumes.

/** From this microversion a volume can be attached with `delete_on_termination`. */
const FIRST_WITH_TERMINATION = 79;
/** From this microversion Cinder extends a volume that is attached. */
const EXTENDS_ATTACHED = { 'openstack-api-version': 'volume 3.42' };
const PASSING = /^(?:creating|downloading|reserved|attaching|detaching|extending)$/;

/** The volume, once Cinder is no longer at work on it. */
function settled({ api, settings: { timeout: seconds }, context }: Comparison, id: string): Promise<Volume> {
  let status = 'unknown';
  const look = async (signal: AbortSignal): Promise<Volume | undefined> => {
    const volume = await api.get(VOLUMES, id, { ...context, signal });
    if (!volume) throw new CloudError(`volume ${id} has been deleted`);
    status = volume.status;
    return PASSING.test(status) ? undefined : volume;
  };
  const late = (): string => `volume ${id} is still ${status} after ${seconds} s (timeout)`;
  return within({ seconds, signal: context.signal, late }, (signal) =>
    pollUntil(() => look(signal), { signal, pause: (looks) => backOff(looks, 5) }),
  );
}

async function extend(comparison: Comparison, id: string, size: number): Promise<void> {
  const { api, context } = comparison;
  const isLarge = (volume: Volume): boolean => (volume.size ?? 0) >= size;
  if (isLarge(await settled(comparison, id))) return;
  const call = { method: 'POST', body: { 'os-extend': { new_size: size } }, headers: EXTENDS_ATTACHED };
  await api.change(VOLUMES, [id, 'action'], call, context).catch(async (error: unknown) => {
    if (hasStatus(error, 406))
      throw new CloudError(`this Cinder is too old to extend volume ${id} while it is attached`);
    // Cinder refuses a request that it has acted on already.
    if (!hasStatus(error, 400) || !isLarge(await settled(comparison, id))) throw error;
  });
  const volume = await settled(comparison, id);
  if (!isLarge(volume))
    throw new CloudError(
      `Cinder did not extend volume ${id} to ${size} GB, and it is ${volume.status}; see \`openstack volume message list\``,
    );
}

/** The request is sent once. If its reply is lost, the next run finds the volume by its label. */
function make({ api, server, context }: Comparison, entry: Entry, owner: Owner): Promise<Volume> {
  const { source, sourceId, size, stays, device, position } = entry;
  const volume = {
    name: `${server.name}-data-${position}`,
    size,
    volume_type: device['volume_type'],
    snapshot_id: source === 'snapshot' ? sourceId : undefined,
    imageRef: source === 'image' ? sourceId : undefined,
    metadata: { ...labelFor({ id: NO_ID_YET }, entry, owner), ...(!stays && CARRIED) },
  };
  const send = (zone: string | undefined): Promise<Volume> =>
    api.fetch('block_storage', VOLUMES.path, VOLUMES.one, context, {
      method: 'POST',
      body: { volume: { ...volume, availability_zone: zone } },
      once: true,
    });
  // Some clouds attach only within a zone, and in others Cinder does not know Nova's zones.
  return send(server['OS-EXT-AZ:availability_zone'] || undefined).catch((error: unknown) => {
    if (!hasStatus(error, 400) || !/availability.zone/i.test(error.message)) throw error;
    return send(undefined);
  });
}

async function attach(comparison: Comparison, id: string, entry: Entry | undefined): Promise<void> {
  const { api, servers, server, context } = comparison;
  const { status } = await settled(comparison, id);
  if (status.startsWith('error'))
    throw new CloudError(`volume ${id} is in the state ${status}; mend it or delete it`);
  const deletes = entry?.stays === false && (await api.microversion(context)) >= FIRST_WITH_TERMINATION;
  if (entry?.stays === false && !deletes)
    context.log(
      'warning',
      `volume ${id} will outlive the server, since this Nova cannot attach it with delete_on_termination`,
    );
  const isAttached = async (): Promise<boolean> =>
    attachmentsOf(await servers.require(server.id, context)).some((each) => each.id === id);
  const body = {
    volumeAttachment: {
      volumeId: id,
      tag: entry?.device['tag'],
      delete_on_termination: deletes || undefined,
    },
  };
  await servers
    .change([server.id, 'os-volume_attachments'], { method: 'POST', body }, context)
    .catch(async (error: unknown) => {
      if (!hasStatus(error, 400) || !(await isAttached())) throw error;
    });
  if ((await settled(comparison, id)).status !== 'in-use')
    throw new CloudError(
      `Nova did not attach volume ${id}; see \`openstack server event list ${server.id}\``,
    );
}

export async function updateVolumes(comparison: Comparison, owner: Owner): Promise<void> {
  const { api, servers, settings, context } = comparison;
  const { id } = comparison.server;
  // Nova lists a volume as soon as it is asked to attach it, and may yet fail to do that for a killed run.
  for (const volume of attachmentsOf(comparison.server)) await settled(comparison, volume.id);
  const plan = await planVolumes({ ...comparison, server: await servers.require(id, context) }, owner);
  for (const [volume, label] of plan.labels) await setVolumeMetadata(api, volume, label, context);
  for (const [volume, size] of plan.grown) await extend(comparison, volume.id, size);
  for (const [entry, kept] of plan.added) {
    const volume = await settled(comparison, (kept ?? (await make(comparison, entry, owner))).id);
    await setVolumeMetadata(api, volume, labelFor(volume, entry, owner), context);
    await attach(comparison, volume.id, entry);
  }
  for (const { volume, entry } of plan.named) await attach(comparison, volume.id, entry);
  if (plan.reflagged) await servers.setTermination(id, plan.reflagged.id, settings.terminate_volume, context);
}
