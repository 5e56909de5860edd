// A VM as it is just before a change.
import { CloudError } from 'cloudctl/driver';
import type { Props } from '../soap/properties.ts';
import type { Struct } from '../soap/request.ts';
import type { Value } from '../soap/value.ts';
import type { Vsphere } from '../vsphere.ts';
import { COMPUTE } from './compute.ts';
import { DEVICES, HARDWARE_PATHS } from './fields.ts';
import type { Entity } from './tree.ts';
import type { Vm } from './vm.ts';

export interface CurrentVm {
  readonly vm: Vm;
  readonly hardware: Props;
  readonly devices: readonly Value[];
}

export interface Surroundings {
  readonly datacenter: Entity;
  readonly cluster: Entity;
  /** Those that the cluster can reach. */
  readonly datastores: readonly Entity[];
}

/** `inventory.hardware` may answer from a list that is older than the last change. This does not. */
export async function readCurrent(
  { inventory, properties }: Vsphere,
  listed: Vm,
  signal: AbortSignal,
): Promise<CurrentVm> {
  const vm = await inventory.existing(listed, signal);
  const hardware = await properties.ofExisting(vm.ref, HARDWARE_PATHS, signal);
  const devices = hardware.get(DEVICES)?.children;
  if (!devices) throw new CloudError('its hardware cannot be read; is its host connected?');
  return { vm, hardware, devices };
}

export async function surroundingsOf(
  vsphere: Vsphere,
  { hardware }: CurrentVm,
  signal: AbortSignal,
): Promise<Surroundings> {
  const tree = await vsphere.inventory.infrastructure(signal);
  const cluster = tree.enclosing(tree.get(hardware.get('runtime.host')?.ref), ...COMPUTE);
  const datacenter = tree.enclosing(cluster, 'Datacenter');
  if (!cluster || !datacenter)
    throw new CloudError("cannot see the VM's host; the user needs read access to it");
  const reached = (await vsphere.properties.ofExisting(cluster.ref, ['datastore'], signal)).get('datastore');
  return {
    datacenter,
    cluster,
    datastores: reached?.children.flatMap(({ ref }) => tree.get(ref) ?? []) ?? [],
  };
}

export function datastoreOf(file: string, datastores: readonly Entity[]): Entity | undefined {
  return datastores.find(({ name }) => file.startsWith(`[${name}]`));
}

/** For a change that must not be made twice. Each try reads the VM again, and `specFor` gives what is still to do. */
export function reconfigure(
  vsphere: Vsphere,
  listed: Vm,
  specFor: (current: CurrentVm) => Struct | undefined | Promise<Struct | undefined>,
  signal: AbortSignal,
): Promise<void> {
  const { tasks } = vsphere;
  const attempt = async (): Promise<void> => {
    await tasks.waitForOthers(listed.ref, signal);
    const spec = await specFor(await readCurrent(vsphere, listed, signal));
    if (spec) await tasks.run({ on: listed.ref, method: 'ReconfigVM_Task', with: { spec } }, signal);
  };
  return tasks.repeat(listed.ref, attempt, signal);
}
