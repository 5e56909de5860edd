// What a VM that is replaced leaves to its successor. These functions send nothing.
import type { PublicIPAddress } from '@azure/arm-network';
import { CloudError } from 'cloudctl/driver';
import { idOf, parseId, sameId } from '../api/ids.ts';
import { hasState } from '../api/resources.ts';
import { dataDisksOf, nicsOf, volumesOn, type Named } from '../create/layout.ts';
import type { AzureMachine } from '../machine.ts';
import { belongsTo } from '../marks.ts';
import type { VmSettings } from '../settings/vm.ts';

type Old = Pick<AzureMachine, 'name' | 'vm' | 'nics'>;

/** Each list holds ids. */
export interface Handover {
  /** What the destroy must not delete: every data disk, and the addresses that the new VM takes. */
  readonly spared: readonly string[];
  /** The data disks that the new VM gets. */
  readonly reattached: readonly string[];
  /** Those of them that a create takes only if their tags show whose they are. */
  readonly toLabel: readonly string[];
  /** All that the new VM uses again, if it is still there. */
  readonly taken: readonly string[];
  readonly refusal: string | undefined;
}

function isWhole(settings: Partial<VmSettings>): settings is VmSettings {
  const { resource_group: group, volumes, additional_interfaces: nics, tags } = settings;
  return [group, volumes, nics, tags].every((value) => value !== undefined);
}

function subscriptionOf({ vm }: Old): string {
  return vm.id?.split('/')[2] ?? '';
}

export function addressesOf({ nics }: Pick<Old, 'nics'>): PublicIPAddress[] {
  return nics
    .flatMap((nic) => nic?.ipConfigurations ?? [])
    .flatMap(({ publicIPAddress }) => publicIPAddress ?? []);
}

function addressesWanted(old: Old, settings: VmSettings): string[] {
  return nicsOf({ name: old.name, settings })
    .filter((nic) => nic.settings.allocate_public_ip)
    .map(({ ipName }) => idOf(subscriptionOf(old), settings.resource_group, 'publicIp', ipName));
}

/** A create finds an address by its name. */
export function addressesTaken(old: Old, settings: VmSettings): PublicIPAddress[] {
  const wanted = addressesWanted(old, settings);
  return addressesOf(old).filter(({ id }) => wanted.some((other) => sameId(other, id)));
}

export function suitsZone({ zones = [] }: PublicIPAddress, zone: string | undefined): boolean {
  return zone === undefined || zones.length === 0 || zones.includes(zone);
}

function addressRefusal(old: Old, settings: VmSettings): string | undefined {
  const taken = addressesTaken(old, settings);
  const lost = addressesOf(old).find(
    (address) => belongsTo(address.tags, old.vm.id) && !taken.includes(address),
  );
  if (!lost || taken.length === addressesWanted(old, settings).length) return undefined;
  return `the new VM would get another public address than ${lost.name}, which is named after its NIC; change iface_name back, or destroy the VM with -d`;
}

/** A killed destroy may have got so far. Azure takes no more changes to such a VM. */
function deletionRefusal({ vm }: Old): string | undefined {
  const doomed = vm.storageProfile?.dataDisks?.find(({ deleteOption }) => deleteOption === 'Delete');
  return doomed && hasState(vm, 'deleting')
    ? `Azure is deleting it already, and its disk ${doomed.name} with it; a run without --replace then makes a new VM`
    : undefined;
}

function diskHandover(old: Old, named: Named): Pick<Handover, 'reattached' | 'toLabel' | 'refusal'> {
  const subscription = subscriptionOf(old);
  const present = old.vm.storageProfile?.dataDisks ?? [];
  const entries = dataDisksOf(named, subscription).map(({ name = '', createOption, managedDisk }) => {
    const id = managedDisk?.id ?? idOf(subscription, named.settings.resource_group, 'disk', name);
    return { name, createOption, disk: present.find((one) => sameId(one.managedDisk?.id, id)) };
  });
  const idsOf = (some: typeof entries): string[] => some.flatMap(({ disk }) => disk?.managedDisk?.id ?? []);
  const blank = entries.find(({ createOption, disk }) => !disk && createOption !== 'Attach');
  const leftOver = present.find((disk) => !entries.some((entry) => entry.disk === disk));
  const ofImage = volumesOn(old.vm, named).find(
    ({ wanted, disk }) => wanted.createOption === 'FromImage' && disk,
  );
  const refusal =
    (ofImage &&
      `the image would bring a new disk in place of ${ofImage.disk?.name}; to keep its data, give that volume 'attach: ${ofImage.disk?.name}' in place of 'image'`) ??
    (blank &&
      leftOver &&
      `the volume ${blank.name} would get a blank disk while ${leftOver.name} is left over; give the volume 'attach: ${leftOver.name}', or add it first with --update`);
  return {
    reattached: idsOf(entries),
    toLabel: idsOf(entries.filter(({ createOption }) => createOption === 'Empty')),
    refusal,
  };
}

export function handoverOf(old: Old, settings: Partial<VmSettings>): Handover {
  if (!isWhole(settings)) throw new CloudError("a VM is replaced only with its map node's settings");
  const named = { name: old.name, settings };
  const disks = diskHandover(old, named);
  const dataDisks = (old.vm.storageProfile?.dataDisks ?? []).flatMap(
    ({ managedDisk }) => managedDisk?.id ?? [],
  );
  const addresses = addressesTaken(old, settings).flatMap(({ id }) => id ?? []);
  const nics = old.nics
    .flatMap((nic) => nic?.id ?? [])
    .filter((id) => nicsOf(named).some(({ name }) => sameId(name, parseId(id).name)));
  return {
    ...disks,
    spared: [...dataDisks, ...addresses],
    taken: [...disks.reattached, ...addresses, ...nics],
    refusal: deletionRefusal(old) ?? disks.refusal ?? addressRefusal(old, settings),
  };
}
