import { CloudError, type DestroyContext } from 'cloudctl/driver';
import { SERVERS, type Server } from '../api/resources.ts';
import { deleteVolume } from '../create/delete-volume.ts';
import { setVolumeMetadata } from '../data-volumes/labelling.ts';
import { allocationsOf, floatingIpsOn } from '../floating-ips.ts';
import { isBeingDeleted, stateOf } from '../machine.ts';
import { isHalfMade } from '../marks.ts';
import { removeParts, volumePart } from '../parts.ts';
import { changePower } from '../power.ts';
import { retentionNotice } from '../servers.ts';
import type { Services } from '../services.ts';
import { WAIT_SECONDS, type VmSettings } from '../settings/vm.ts';
import { endOwnResize } from '../update/resize.ts';
import { planHandover } from './handover.ts';
import { canBeHeld, hold } from './held-ips.ts';

// Destroys a server so that the next one of its name gets its data volumes and its floating IP.

type Context = DestroyContext<VmSettings>;

/** Nova's delete cuts the power at once, while its stop asks the guest first. */
async function shutDown(services: Services, given: Server, context: Context): Promise<void> {
  if (isBeingDeleted(given)) return;
  const server = await endOwnResize(services, given, context);
  if (server.status === 'ACTIVE') await changePower(services, 'stop', server, {}, context);
  else if (server.status !== 'SHUTOFF')
    context.log('warning', `it is ${stateOf(server)}, so it is deleted without a clean shutdown`);
}

/** A cloud that keeps a deleted server keeps its ports and volumes too, and the new server needs them. */
async function purge(
  { api, servers }: Services,
  id: string,
  seconds: number,
  context: Context,
): Promise<void> {
  await api.change(SERVERS, [id, 'action'], { method: 'POST', body: { forceDelete: null } }, context);
  await servers.awaitPurge(id, seconds, context);
}

export async function retire(services: Services, server: Server, context: Context): Promise<void> {
  const { api, servers, lookups, keptIps } = services;
  const { fates, rescued, labels, refusal } = await planHandover(services, server, context.settings, context);
  if (refusal !== undefined) throw new CloudError(refusal);
  const ips = await floatingIpsOn(api, server.id, context);
  const { all, loose } = await allocationsOf(api, server.id, context);
  for (const { id } of [...ips, ...all]) keptIps.add(id);
  const held = [...ips, ...(isHalfMade(server) ? loose : [])].filter((ip) => canBeHeld(services, server, ip));

  for (const [volume, metadata] of labels) await setVolumeMetadata(api, volume, metadata, context);
  for (const id of rescued) await servers.setTermination(server.id, id, false, context);
  for (const ip of held) await hold(services, server, ip, context);
  await shutDown(services, server, context);
  const unused = fates.unused.map(volumePart);
  await context.noteParts(unused);

  const seconds = context.settings.timeout ?? WAIT_SECONDS;
  const isRetained = (await servers.delete(server.id, seconds, context)) === 'retained';
  const isInTheWay = fates.reattached.length + ips.length + (context.settings.nics?.length ?? 0) > 0;
  if (isRetained && isInTheWay) await purge(services, server.id, seconds, context);
  lookups.forgetFloatingIps(ips);
  await removeParts(services, unused, context);
  if (isRetained && !isInTheWay) context.log('warning', retentionNotice(server.id));
  // The new server may need the quota that the old boot volume takes up.
  else
    for (const id of fates.terminated)
      await deleteVolume(api, id, () => true, context).catch((error: unknown) =>
        context.onLeftover(volumePart(id), error),
      );
  if (fates.kept.length > 0)
    context.log('warning', `these stay, and may be billed: ${fates.kept.map(volumePart).join(', ')}`);
}
