import { setMaxListeners } from 'node:events';
import type { VirtualMachine } from '@azure/arm-compute';
import type { NetworkInterface, PublicIPAddress } from '@azure/arm-network';
import {
  CloudError,
  messageOf,
  type Data,
  type DestroyContext,
  type Fields,
  type Machine,
} from 'cloudctl/driver';
import type { Arm } from './api/arm.ts';
import { ArmError, ifPresent } from './api/errors.ts';
import { deletePart, putNic, type Deletable } from './api/parts.ts';
import { partsOf, sameId } from './api/ids.ts';
import { deleteWithParts } from './cascade.ts';
import { guardName } from './create/layout.ts';
import { currentVm, readNics, readPublicIps } from './inventory.ts';
import { belongsTo, optOutsOf, type Tags } from './marks.ts';
import type { VmSettings } from './settings/vm.ts';

type Context = DestroyContext<VmSettings>;

/** Something that a VM used, and whether it goes with it. */
interface Part {
  readonly type: Deletable;
  readonly id: string;
  readonly goes: boolean;
  readonly nic?: NetworkInterface;
}

function diskParts({ storageProfile }: VirtualMachine, settings: Partial<VmSettings>): Part[] {
  const { osDisk, dataDisks = [] } = storageProfile ?? {};
  const disks = [
    { disk: osDisk, asked: settings.cleanup_vhds },
    ...dataDisks.map((disk) => ({ disk, asked: settings.cleanup_data_disks })),
  ];
  return disks.flatMap(({ disk, asked }): Part[] => {
    const id = disk?.managedDisk?.id ?? disk?.vhd?.uri;
    // A blob is out of reach, and Azure itself deletes what is marked so.
    const goes =
      disk?.managedDisk !== undefined &&
      ((settings.cleanup_disks === true && asked === true) || disk.deleteOption === 'Delete');
    return id === undefined ? [] : [{ type: 'disk', id, goes }];
  });
}

async function guardParts(arm: Arm, vm: VirtualMachine, group: string, context: Context): Promise<Part[]> {
  const guard = await ifPresent(
    arm.network.networkSecurityGroups.get(group, guardName(vm.name ?? ''), { abortSignal: context.signal }),
  );
  return guard?.id !== undefined && belongsTo(guard.tags, vm.id)
    ? [{ type: 'securityGroup', id: guard.id, goes: context.settings.cleanup_interfaces !== false }]
    : [];
}

/** In the order that Azure lets them go: a NIC, then what it referred to. */
async function networkParts(
  arm: Arm,
  vm: VirtualMachine,
  nic: NetworkInterface,
  ips: readonly PublicIPAddress[],
  context: Context,
): Promise<Part[]> {
  const { cleanup_interfaces: asked } = context.settings;
  const isOurs = (part: { tags?: Tags }): boolean => asked !== false && belongsTo(part.tags, vm.id);
  const withVm =
    vm.networkProfile?.networkInterfaces?.find(({ id }) => sameId(id, nic.id))?.deleteOption === 'Delete';
  const goes = withVm || asked === true || isOurs(nic);
  const parts: Part[] = [{ type: 'nic', id: nic.id ?? '', goes, nic }];
  for (const { name, publicIPAddress } of nic.ipConfigurations ?? []) {
    const ip = ips.find(({ id }) => sameId(id, publicIPAddress?.id));
    if (ip?.id === undefined) continue;
    // salt-cloud names an address after its IP configuration; any other was put there by someone who wants it.
    parts.push({
      type: 'publicIp',
      id: ip.id,
      goes: isOurs(ip) || (asked === true && ip.name === name) || (goes && ip.deleteOption === 'Delete'),
    });
  }
  const { group, name } = partsOf(nic.networkSecurityGroup?.id);
  const mayBeOurs = name.toLowerCase() === guardName(vm.name ?? '').toLowerCase();
  return mayBeOurs ? [...parts, ...(await guardParts(arm, vm, group, context))] : parts;
}

/** Takes what is to go off a NIC that stays. */
function release(
  arm: Arm,
  nic: NetworkInterface,
  going: readonly Part[],
  context: Context,
): Promise<unknown> {
  const unlessGoing = <T extends { id?: string }>(reference: T | undefined): T | undefined =>
    going.some(({ id }) => sameId(id, reference?.id)) ? undefined : reference;
  const ipConfigurations = nic.ipConfigurations?.map((configuration) => ({
    ...configuration,
    publicIPAddress: unlessGoing(configuration.publicIPAddress),
  }));
  return putNic(
    arm,
    nic.id ?? '',
    { ...nic, networkSecurityGroup: unlessGoing(nic.networkSecurityGroup), ipConfigurations },
    context,
  );
}

async function deleteChain(arm: Arm, chain: readonly Part[], context: Context): Promise<void> {
  const going = chain.filter(({ goes }) => goes);
  const [first] = chain;
  for (const [index, { type, id }] of going.entries()) {
    try {
      if (index === 0 && first?.nic && !first.goes) await release(arm, first.nic, going, context);
      await deletePart(arm, type, id, context, { likelyGone: type !== 'securityGroup' });
    } catch (error) {
      context.onLeftover(id, error);
    }
  }
}

/** salt-cloud's account of a destroy. */
function report(vm: VirtualMachine, nics: readonly NetworkInterface[], parts: readonly Part[]): Fields {
  const gone = (id: string | undefined): boolean => parts.some((part) => part.goes && part.id === id);
  const diskReport = (id: string | undefined): Fields => ({
    delete_disks: true,
    delete_vhd: true,
    container: 'disks',
    blob: partsOf(id).name,
  });
  const osDisk = vm.storageProfile?.osDisk?.managedDisk?.id;
  const dataDisks = (vm.storageProfile?.dataDisks ?? [])
    .map(({ managedDisk }) => managedDisk?.id)
    .filter(gone);
  const data = nics
    .filter(({ id }) => gone(id))
    .map(({ name = '', ipConfigurations = [] }) => ({
      [name]: ipConfigurations.map((configuration) => configuration.name ?? ''),
    }));
  const kept = parts.filter(({ goes }) => !goes).map(({ id }) => id);
  return {
    delete_disk: gone(osDisk) ? diskReport(osDisk) : undefined,
    data_disks:
      dataDisks.length > 0 ? new Map(dataDisks.map((id) => [partsOf(id).name, diskReport(id)])) : undefined,
    data: gone(osDisk) || dataDisks.length > 0 ? true : undefined,
    cleanup_network:
      data.length > 0 ? { cleanup_interfaces: true, resource_group: partsOf(vm.id).group, data } : undefined,
    kept: kept.length > 0 ? kept : undefined,
  };
}

export async function destroyMachine(arm: Arm, machine: Machine, given: Context): Promise<Data> {
  const vm = await currentVm(arm, machine, given);
  if (vm?.id === undefined) return new Map([[machine.name, {}]]);
  const context = given.fromMap
    ? given
    : { ...given, settings: { ...given.settings, ...optOutsOf(vm.tags) } };
  const nics = await readNics(arm, vm, context);
  const ips = await readPublicIps(arm, nics, context);
  const chains = [
    ...diskParts(vm, context.settings).map((disk) => [disk]),
    ...(await Promise.all(nics.map((nic) => networkParts(arm, vm, nic, ips, context)))),
    // A deletion that is under way can take the NICs at any moment.
    ...(nics.length === 0 ? [await guardParts(arm, vm, partsOf(vm.id).group, context)] : []),
  ];

  // Once the VM has gone, nothing leads to its parts any more. So an interrupt no longer stops this.
  context.signal.throwIfAborted();
  const steadfast = { ...context, signal: new AbortController().signal };
  // A VM can have 64 disks, which are looked for all at once.
  setMaxListeners(0, steadfast.signal);
  const parts = chains.flat();
  const going = parts.filter(({ goes }) => goes).map(({ id }) => id);
  await deleteWithParts(arm, vm, going, nics, steadfast, { force: false }).catch((error: unknown) => {
    if (error instanceof ArmError && error.status < 500) throw error;
    const advice = 'Azure may delete the VM all the same, and might then leave these behind:';
    throw new CloudError([messageOf(error), advice, ...parts.map(({ id }) => `  ${id}`)].join('\n'), {
      cause: error,
    });
  });
  await Promise.all(chains.map((chain) => deleteChain(arm, chain, steadfast)));
  const kept = parts.filter(({ goes }) => !goes).map(({ id }) => partsOf(id).name);
  if (kept.length > 0)
    context.log('warning', `these stay, and may be billed: ${kept.join(', ')}; see the cleanup_* settings`);
  return new Map([[machine.name, report(vm, nics, parts)]]);
}
