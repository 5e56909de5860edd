import type { VirtualMachine } from '@azure/arm-compute';
import type { NetworkInterface, PublicIPAddress } from '@azure/arm-network';
import type { Context, FindContext, Machine } from 'cloudctl/driver';
import { collect, ifPresent, type Arm } from './api/arm.ts';
import { partsOf } from './api/ids.ts';
import { machineOf, Networking, powerStateOf } from './machine.ts';

/** The status list omits a power state now and then. Past this many, asking VM by VM would cost too much. */
const MOST_EXTRA_VIEWS = 20;

/** Four paged lists, however many VMs there are. */
export async function listMachines(arm: Arm, { signal }: Context): Promise<Machine[]> {
  const options = { abortSignal: signal };
  const client = arm.compute.virtualMachines;
  const [vms, statuses, nics, ips] = await Promise.all([
    collect(client.listAll(options)),
    collect(client.listAll({ ...options, statusOnly: 'true' })),
    collect(arm.network.networkInterfaces.listAll(options)),
    collect(arm.network.publicIPAddresses.listAll(options)),
  ]);
  const views = new Map(statuses.map(({ id, instanceView }) => [id?.toLowerCase(), instanceView]));
  const unknown = vms
    .filter(({ id }) => powerStateOf(views.get(id?.toLowerCase())) === undefined)
    .slice(0, MOST_EXTRA_VIEWS);
  await Promise.all(
    unknown.map(async ({ id }) => {
      const { group, name } = partsOf(id);
      views.set(id?.toLowerCase(), await ifPresent(client.instanceView(group, name, options)));
    }),
  );
  const networking = new Networking(nics, ips);
  return vms.map((vm) => machineOf(vm, networking, views.get(vm.id?.toLowerCase())));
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
