import type { Context, Disks } from 'cloudctl/driver';
import type { Server, Volume } from './api/resources.ts';
import { hasFailedBuild } from './create/duplicates.ts';
import { PendingServer } from './create/pending-server.ts';
import type { Catalogue } from './listings.ts';
import type { Services } from './services.ts';
import { WAIT_SECONDS } from './settings/vm.ts';

// A server's volumes, and what a destroy does to them.

/** The first disk, on any bus. Nova names the root device only to an administrator. */
const ROOT_DEVICE = /(?:^|\/)(?:x?v|s|h)da$/;

/** The ids of a server's volumes, by their fate. */
export interface VolumeFates {
  /** Nova deletes these with the server. */
  readonly terminated: readonly string[];
  /** Nova made these for a build that failed. They hold nothing, so cloudctl deletes them, as the undo would have. */
  readonly unused: readonly string[];
  readonly kept: readonly string[];
  /** The server that replaces it gets these. They are not among `kept`. */
  readonly reattached: readonly string[];
}

export function attachmentsOf(server: Server): Server['os-extended-volumes:volumes_attached'] {
  return server['os-extended-volumes:volumes_attached'];
}

export function isRootOf(server: Server, { attachments }: Volume): boolean {
  return attachments.some((each) => each.server_id === server.id && ROOT_DEVICE.test(each.device));
}

export function rootVolumeOf(server: Server, volumes: Catalogue<Volume>): Volume | undefined {
  return attachmentsOf(server)
    .flatMap(({ id }) => volumes.byId.get(id) ?? [])
    .find((volume) => isRootOf(server, volume));
}

export async function fatesOfVolumes(
  services: Services,
  server: Server,
  context: Context,
): Promise<VolumeFates> {
  const attached = attachmentsOf(server);
  const terminated = attached.filter((volume) => volume.delete_on_termination).map(({ id }) => id);
  const made = hasFailedBuild(server)
    ? await new PendingServer({ ...services, timeout: WAIT_SECONDS }, server).newVolumes(server, context)
    : [];
  return {
    terminated,
    reattached: [],
    unused: made.filter((id) => !terminated.includes(id)),
    kept: attached.map(({ id }) => id).filter((id) => !terminated.includes(id) && !made.includes(id)),
  };
}

export async function disksOf(
  services: Services,
  server: Server,
  fates: VolumeFates,
  context: Context,
): Promise<Disks> {
  const { terminated, unused, kept, reattached } = fates;
  const hasVolumes = terminated.length + unused.length + kept.length + reattached.length > 0;
  const volumes = hasVolumes ? await services.listings.volumes.get(context) : undefined;
  const describe = (id: string): string => {
    const volume = volumes?.byId.get(id);
    return `volume ${volume?.name || id}${volume?.size === undefined ? '' : ` (${volume.size} GB)`}`;
  };
  // An image that is a snapshot of a volume gives a server both an image and a root volume.
  const hasLocalRoot = server.image?.id !== undefined && !(volumes && rootVolumeOf(server, volumes));
  const local = [
    ...(hasLocalRoot ? ['the local system disk'] : []),
    ...(Number(server.flavor['ephemeral']) > 0 ? ['the local ephemeral disk'] : []),
  ];
  return {
    destroyed: [...local, ...[...terminated, ...unused].map(describe)],
    kept: kept.map(describe),
    ...(reattached.length > 0 && { reattached: reattached.map(describe) }),
  };
}
