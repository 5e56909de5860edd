import type { VirtualMachine } from '@azure/arm-compute';
import type { NetworkInterface, PublicIPAddress } from '@azure/arm-network';
import type { Context, FindContext, ListContext, Machine } from 'cloudctl/driver';
import type { Arm } from './api/arm.ts';
import { ifPresent } from './api/errors.ts';
import { partsOf } from './api/ids.ts';
import { collect } from './api/pages.ts';
import { joinLists } from './listing.ts';
import { machineOf, Networking } from './machine.ts';
import type { Lists } from './outlines.ts';

function listInFull({ compute, network }: Arm, context: Context): Promise<Lists> {
  return Promise.all([
    collect((options) => compute.virtualMachines.listAll(options), context),
    collect((options) => compute.virtualMachines.listAll({ ...options, statusOnly: 'true' }), context),
    collect((options) => network.networkInterfaces.listAll(options), context),
    collect((options) => network.publicIPAddresses.listAll(options), context),
  ]);
}

export function listMachines(arm: Arm, context: ListContext): Promise<Machine[]> {
  return joinLists(arm.rest, context, context.details ? (own) => listInFull(arm, own) : undefined);
}

async function readEach<T>(
  ids: readonly (string | undefined)[],
  read: (group: string, name: string) => Promise<T>,
): Promise<T[]> {
  const found = await Promise.all(
    ids.filter(Boolean).map((id) => ifPresent(read(partsOf(id).group, partsOf(id).name))),
  );
  return found.filter((resource) => resource !== undefined);
}

export async function readPublicIps(
  arm: Arm,
  nics: readonly NetworkInterface[],
  { signal }: Context,
): Promise<PublicIPAddress[]> {
  const ids = nics.flatMap(({ ipConfigurations = [] }) =>
    ipConfigurations.map(({ publicIPAddress }) => publicIPAddress?.id),
  );
  return readEach(ids, (group, name) =>
    arm.network.publicIPAddresses.get(group, name, { abortSignal: signal }),
  );
}

/** A VM's NICs, each in whatever group it is in. */
export function readNics(arm: Arm, vm: VirtualMachine, { signal }: Context): Promise<NetworkInterface[]> {
  const ids = (vm.networkProfile?.networkInterfaces ?? []).map(({ id }) => id);
  return readEach(ids, (group, name) =>
    arm.network.networkInterfaces.get(group, name, { abortSignal: signal }),
  );
}

function readVm(
  arm: Arm,
  group: string,
  name: string,
  { signal }: Context,
): Promise<VirtualMachine | undefined> {
  return ifPresent(
    arm.compute.virtualMachines.get(group, name, { abortSignal: signal, expand: 'instanceView' }),
  );
}

/** The VM that a machine is, unless it has gone. A later VM of the same name is not it. */
export async function currentVm(
  arm: Arm,
  machine: Machine,
  context: Context,
): Promise<VirtualMachine | undefined> {
  const { group, name } = partsOf(machine.handle);
  const vm = await readVm(arm, group, name, context);
  return vm?.vmId === machine.summary['id'] ? vm : undefined;
}

export async function withNetworking(arm: Arm, vm: VirtualMachine, context: Context): Promise<Machine> {
  const nics = await readNics(arm, vm, context);
  return machineOf(vm, new Networking(nics, await readPublicIps(arm, nics, context)), vm.instanceView);
}

/** Looks in the groups that the configuration names, and lists the subscription only if it names none. */
export async function findMachines(arm: Arm, name: string, context: FindContext): Promise<Machine[]> {
  if (context.scopes.length === 0)
    return (await listMachines(arm, context)).filter((machine) => machine.name === name);
  // No VM has such a name, and ARM would answer 400 or take it for part of the path.
  if (!/^\w[\w.-]*$/.test(name)) return [];
  const vms = await Promise.all(context.scopes.map((group) => readVm(arm, group, name, context)));
  return Promise.all(vms.flatMap((vm) => (vm?.name === name ? withNetworking(arm, vm, context) : [])));
}
