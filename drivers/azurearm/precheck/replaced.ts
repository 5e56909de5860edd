// The precheck's view of a VM that is destroyed before its successor is made.
import type { Disk } from '@azure/arm-compute';
import { SettingError, type Context } from 'cloudctl/driver';
import { parseId, sameId } from '../api/ids.ts';
import { collect } from '../api/pages.ts';
import type { Account } from '../create/account.ts';
import type { ExistingResources } from '../create/existing.ts';
import type { Request } from '../create/local-inputs.ts';
import type { ResolvedNic, ResolvedVm } from '../create/resolve.ts';
import { tagsToHandOn } from '../disk-marks.ts';
import type { AzureMachine } from '../machine.ts';
import { chainsOf, type Part } from '../parts.ts';
import { addressesOf, handoverOf, suitsZone, type Handover } from '../replace/handover.ts';
import { normalLocation } from '../settings/shared.ts';
import type { Footprint } from './quota.ts';
import { findSkuOf } from './sizes.ts';
import { skipCheck } from './skipping.ts';

export interface OldVm {
  readonly machine: AzureMachine;
  readonly handover: Handover;
  readonly parts: readonly Part[];
}

export async function readOldVm(
  existing: ExistingResources,
  machine: AzureMachine,
  { settings }: Request,
): Promise<OldVm> {
  const handover = handoverOf(machine, settings);
  const chains = await chainsOf(machine.vm, {
    nics: machine.nics.filter((nic) => nic !== undefined),
    ips: addressesOf(machine),
    findSecurityGroup: existing.securityGroup,
    settings,
    spared: handover.spared,
  });
  return { machine, handover, parts: chains.flat() };
}

/** What will exist once the old VM has been destroyed. */
export function afterDestroyOf(
  { machine, handover, parts }: OldVm,
  existing: ExistingResources,
): ExistingResources {
  const vmId = machine.vm.id;
  const after =
    <T>(find: (id: string) => Promise<T | undefined>, release: (found: T) => T) =>
    async (id: string): Promise<T | undefined> => {
      const part = parts.find((one) => sameId(one.id, id));
      const found = part?.toDelete ? undefined : await find(id);
      return found && part ? release(found) : found;
    };
  const releaseDisk = (disk: Disk): Disk => ({
    ...disk,
    managedBy: undefined,
    ...(handover.toLabel.some((id) => sameId(id, disk.id)) && { tags: tagsToHandOn({}, vmId, undefined) }),
  });
  return {
    isPrecheck: true,
    isReplacing: true,
    vm: async (id) => (sameId(id, vmId) ? undefined : existing.vm(id)),
    disk: after(existing.disk, releaseDisk),
    diskToAttach: after(existing.diskToAttach, releaseDisk),
    nic: after(existing.nic, (nic) => ({ ...nic, virtualMachine: undefined })),
    publicIp: after(existing.publicIp, (ip) => ({ ...ip, ipConfiguration: undefined })),
    securityGroup: after(existing.securityGroup, (group) => group),
  };
}

export async function freedBy(
  account: Account,
  { machine: { vm }, parts }: OldVm,
  context: Context,
): Promise<Footprint> {
  const count = (type: Part['type']): number =>
    parts.filter((part) => part.toDelete && part.type === type).length;
  const location = normalLocation(vm.location);
  return {
    location,
    sku: await findSkuOf(account, vm, context).catch(skipCheck(`the sizes of ${location}`, context)),
    isSpot: vm.priority === 'Spot',
    nics: count('nics'),
    addresses: count('publicIps'),
    securityGroups: count('securityGroups'),
  };
}

function networkOf(subnetId: string | undefined): string | undefined {
  return subnetId?.split('/').slice(0, -2).join('/');
}

/** The NIC that will still hold the static address that this one asks for. */
async function findHolder(
  account: Account,
  nic: ResolvedNic,
  { parts }: OldVm,
  context: Context,
): Promise<string | undefined> {
  const address = nic.settings.private_ip_address;
  if (address === undefined) return undefined;
  const { networkInterfaces } = account.arm.network;
  const all = await account
    .once('nics', () => collect((options) => networkInterfaces.listAll(options), context))
    .catch(skipCheck('the static addresses', context));
  return all?.find(
    ({ id, ipConfigurations = [] }) =>
      ipConfigurations.some(
        (one) => one.privateIPAddress === address && sameId(one.subnet?.id, nic.subnet?.id),
      ) &&
      !sameId(id, nic.id) &&
      !parts.some((part) => part.toDelete && sameId(part.id, id)),
  )?.id;
}

/** What an ordinary create leaves for Azure to find. After a destroy, that would be too late. */
export async function replacementProblems(
  account: Account,
  { vm, nics }: ResolvedVm,
  old: OldVm,
  context: Context,
): Promise<SettingError[]> {
  const { zone } = vm.settings;
  const problems: SettingError[] = [];
  for (const nic of nics) {
    const add = (setting: string, message: string): void =>
      void problems.push(new SettingError(nic.isFirst ? setting : 'additional_interfaces', message));
    const address = nic.publicIp?.existing;
    if (address && !suitsZone(address, zone))
      add(
        'zone',
        `the public address ${address.name} is in zone ${address.zones?.join(', ')}, but the VM is to be in zone ${zone}`,
      );
    const network = networkOf(nic.existing?.ipConfigurations?.[0]?.subnet?.id);
    if (network !== undefined && nic.subnet && !sameId(network, networkOf(nic.subnet.id)))
      add(
        'network',
        `the NIC ${nic.name} stays, and Azure cannot move it to another network; set cleanup_interfaces: True to get a new one`,
      );
    const holder = await findHolder(account, nic, old, context);
    if (holder !== undefined)
      add(
        'private_ip_address',
        `the NIC ${parseId(holder).name} has the address ${nic.settings.private_ip_address}`,
      );
  }
  return problems;
}
