import { CloudError, type Context } from 'cloudctl/driver';
import { hasStatus } from '../api/errors.ts';
import type { NamedResource, Server } from '../api/resources.ts';
import { hasTask, isResizing, stateOf } from '../machine.ts';
import { askedFlavorOf, resizeMetadata } from '../marks.ts';
import type { Services } from '../services.ts';
import type { VmSettings } from '../settings/vm.ts';

// Nova's resize shuts the guest down cleanly, moves it, and leaves it running or stopped as it was. It then waits to be confirmed.

/** A resize copies the local disks, which can take far longer than a build. */
const RESIZE_SECONDS = 3600;

function shownFlavor({ flavor }: Server): string | undefined {
  return flavor.original_name ?? flavor.id;
}

/** Until a resize awaits confirmation, the server may still show its old flavor. */
export function isOwnResize(server: Server): boolean {
  const asked = askedFlavorOf(server);
  return asked !== undefined && isResizing(server) && (hasTask(server) || asked === shownFlavor(server));
}

async function waitUntil(
  { servers }: Services,
  id: string,
  isDone: (server: Server) => boolean,
  context: Context,
): Promise<Server> {
  const until = (server: Server | undefined): boolean => !server || (!hasTask(server) && isDone(server));
  const server = await servers.watcher.wait(
    id,
    { seconds: RESIZE_SECONDS, failure: 'was not resized', until },
    context,
  );
  if (!server) throw new CloudError(`server ${id} has been deleted`);
  return server;
}

/** Waits for a resize that an update began, and confirms it. Any other server is given back as it is. */
export async function endOwnResize(services: Services, given: Server, context: Context): Promise<Server> {
  if (!isOwnResize(given)) return given;
  const server = hasTask(given) ? await waitUntil(services, given.id, () => true, context) : given;
  if (!isOwnResize(server)) return server;
  const confirm = { method: 'POST', body: { confirmResize: null } };
  await services.servers.change([server.id, 'action'], confirm, context).catch((error: unknown) => {
    // A killed run, or the cloud itself, may have confirmed it already.
    if (server.locked || !hasStatus(error, 400, 409)) throw error;
  });
  return waitUntil(services, server.id, (current) => !isResizing(current), context);
}

export async function resize(
  services: Services,
  before: Server,
  flavor: NamedResource,
  { disk_config: diskConfig }: VmSettings,
  context: Context,
): Promise<void> {
  const { servers } = services;
  const { id } = before;
  const wanted = before.flavor.original_name === undefined ? flavor.id : flavor.name;
  await servers.setMetadata(id, resizeMetadata(wanted), context);
  const body = {
    resize: { flavorRef: flavor.id, 'OS-DCF:diskConfig': diskConfig ?? before['OS-DCF:diskConfig'] },
  };
  // Whatever the answer, Nova may be acting on this request or on a killed run's, so only the server tells.
  const refusal = await servers
    .change([id, 'action'], { method: 'POST', body, once: true }, context)
    .catch((error: unknown) => error);
  context.signal.throwIfAborted();
  const server = await endOwnResize(services, await servers.require(id, context), context);
  if (server.status === 'ERROR') throw new CloudError(`its resize ended ${stateOf(server)}`);
  if (shownFlavor(server) === wanted) return;
  if (refusal instanceof Error) throw refusal;
  throw new CloudError(
    `Nova accepted the resize to ${flavor.name}, and did not do it. Perhaps no host has room; see \`openstack server event list ${id}\``,
  );
}
