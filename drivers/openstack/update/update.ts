import type { UpdateContext } from 'cloudctl/driver';
import type { NamedResource } from '../api/resources.ts';
import { withExtra } from '../create/extra.ts';
import { resumeFloatingIp } from '../create/resume.ts';
import { blameSetting } from '../create/spec.ts';
import type { Comparison } from '../drift/comparison.ts';
import { floatingIpDrift } from '../drift/floating-ip.ts';
import { flavorDrift } from '../drift/size-and-image.ts';
import { describeOne } from '../inventory.ts';
import type { ServerMachine } from '../machine.ts';
import { changePower } from '../power.ts';
import type { Services } from '../services.ts';
import type { Vm } from '../settings/vm.ts';
import { updateLists } from './lists.ts';
import { endOwnResize, resize } from './resize.ts';
import { updateVolumes } from './volumes.ts';

/** The flavor to resize the server to, if it needs one. */
export async function flavorToGive(comparison: Comparison): Promise<NamedResource | undefined> {
  const { lookups, context } = comparison;
  const [drift] = await flavorDrift(comparison);
  return drift?.fix === 'restart'
    ? blameSetting('flavor', lookups.flavor.get(context, drift.configured))
    : undefined;
}

export async function lacksFloatingIp(
  comparison: Comparison,
  { addresses }: ServerMachine,
): Promise<boolean> {
  return (await floatingIpDrift(comparison, addresses)).some(({ fix }) => fix === 'update');
}

/** The resize comes last, so that a server is not restarted for an update that then fails. */
export async function update(
  services: Services,
  machine: ServerMachine,
  vm: Vm,
  context: UpdateContext,
): Promise<ServerMachine> {
  const { servers } = services;
  const { id } = machine;
  const server = await endOwnResize(services, await servers.require(id, context), context);
  const comparison = { ...services, ...withExtra(vm.settings), server, context };
  const { settings } = comparison;
  // An adopted server was not made from its settings.
  if (vm.settings.instance_id === undefined) {
    await updateVolumes(comparison, { vm: server.name, site: vm.mark.site });
    await updateLists(comparison);
    if (await lacksFloatingIp(comparison, machine))
      await resumeFloatingIp(services, server, settings, context);
    const flavor = await flavorToGive(comparison);
    if (flavor) await resize(services, server, flavor, settings, context);
  }
  if (context.mustRun && (await servers.require(id, context)).status === 'SHUTOFF')
    await changePower(services, 'start', server, {}, { ...context, settings });
  return describeOne(services, await servers.require(id, context), context);
}
