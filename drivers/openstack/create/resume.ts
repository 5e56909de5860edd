import { AlreadyBegun, CloudError, type CreateContext, type Machine } from 'cloudctl/driver';
import { hasStatus } from '../api/errors.ts';
import { PORTS, type FloatingIp, type Server } from '../api/resources.ts';
import { retryIf } from '../api/retry-if.ts';
import { labelVolumes } from '../data-volumes/labelling.ts';
import { isBeingDeleted, stateOf, type ServerMachine } from '../machine.ts';
import { isCreateComplete, isHalfMade, needsFloatingIp } from '../marks.ts';
import type { Services } from '../services.ts';
import type { Vm, VmSettings } from '../settings/vm.ts';
import { assignFloatingIp } from './assign-ip.ts';
import { createServer, markCreated, readyMachine, type Created } from './create.ts';
import { hasFailedBuild, removeDuplicates } from './duplicates.ts';
import { withExtra } from './extra.ts';
import { PendingServer, type Build } from './pending-server.ts';
import { resolveNetworking } from './spec.ts';

// Does what is left of a create that another run began.

/** Waits for the build to end, and removes duplicates. Gives `undefined` if the server is gone. */
async function waitForBuild(build: Build, id: string, context: CreateContext): Promise<Server | undefined> {
  const found = await build.servers.get(id, context);
  if (!found) return undefined;
  const server =
    found.status === 'BUILD' && !isBeingDeleted(found)
      ? await new PendingServer(build, found).waitForBuild(context, context.onProgress)
      : found;
  if (isHalfMade(found)) await removeDuplicates(build, found, context);
  if (!server || !isBeingDeleted(server)) return server;
  // Nova is deleting it already, and this waits for that.
  await build.servers.delete(id, build.timeout, context);
  return undefined;
}

/** The image and the flavor are not looked up, since they no longer matter and may be gone. */
export async function resumeFloatingIp(
  services: Services,
  server: Server,
  settings: VmSettings,
  context: Omit<CreateContext, 'onUndo'>,
): Promise<FloatingIp[] | undefined> {
  const ports =
    settings.ips.length > 0 ? await services.api.list(PORTS, { device_id: server.id }, context) : [];
  const portIds = ports.map(({ id }) => id);
  const networking = await resolveNetworking(services, settings, portIds, context);
  const request = { ...networking, server, resuming: true };
  // The server stays even if this run fails, so its address must stay too.
  const withoutUndo = { ...context, onUndo: () => undefined };
  const assign = (): Promise<FloatingIp[] | undefined> => assignFloatingIp(services, request, withoutUndo);
  // Neutron may have granted the killed run's last request just before this one.
  return retryIf(assign, (error) => hasStatus(error, 409), { tries: 2 }, context);
}

async function completeOrReplace(
  services: Services,
  id: string,
  vm: Vm,
  context: CreateContext,
): Promise<Created> {
  if (vm.settings.instance_id !== undefined) return { server: await services.servers.require(id, context) };
  const { settings } = withExtra(vm.settings);
  let server = await waitForBuild({ ...services, timeout: settings.timeout }, id, context);
  if (!server || hasFailedBuild(server)) return createServer(services, vm, context, server);
  if (server.status === 'ERROR')
    throw new CloudError(
      `server ${server.id} is ${stateOf(server)}; it may have been in use, so it is not replaced: mend or destroy it`,
    );
  if (!isCreateComplete(server)) await labelVolumes(services.api, server, settings, context);
  const floating = needsFloatingIp(server)
    ? await resumeFloatingIp(services, server, settings, context)
    : undefined;
  if (!isCreateComplete(server)) server = await markCreated(services, server, settings, context);
  if (server.status === 'SHUTOFF' && vm.login.wanted)
    throw new CloudError('it has been stopped since; start it, adopt it or destroy it');
  return { server, floating };
}

export async function resume(
  services: Services,
  { id }: Machine,
  vm: Vm,
  context: CreateContext,
): Promise<ServerMachine> {
  try {
    return await readyMachine(services, await completeOrReplace(services, id, vm, context), vm, context);
  } catch (error) {
    // A replacement can meet yet another server of this node, and the core expects this error only from `create`.
    if (error instanceof AlreadyBegun) return resume(services, error.machine, vm, context);
    throw error;
  }
}
