import type { Disk, VirtualMachine } from '@azure/arm-compute';
import type { NetworkInterface, NetworkSecurityGroup, PublicIPAddress } from '@azure/arm-network';
import { Memo, type Context } from 'cloudctl/driver';
import { WITH_STATUS, type Arm } from '../api/arm.ts';
import { FORBIDDEN, ifAllowed, ifPresent } from '../api/errors.ts';
import { parseId } from '../api/ids.ts';
import { collect, type ListOptions } from '../api/pages.ts';
import type { Provisioned, Resources } from '../api/resources.ts';

type Find<T> = (id: string) => Promise<T | undefined>;

/** Finds what the subscription already has under the names that a create would use. */
export interface ExistingResources {
  /** The create comes later, so a resource that is being deleted will not be in its way. */
  readonly isPrecheck: boolean;
  /** They are shown as they will be once the VM of this name has been destroyed for its replacement. */
  readonly isReplacing?: boolean;
  readonly vm: Find<VirtualMachine>;
  readonly disk: Find<Disk>;
  readonly diskToAttach: Find<Disk>;
  readonly nic: Find<NetworkInterface>;
  readonly publicIp: Find<PublicIPAddress>;
  readonly securityGroup: Find<NetworkSecurityGroup>;
}

/** For a create, which must not write over anything. It waits for operations that a killed run left under way. */
export function readOneByOne(arm: Arm, context: Context): ExistingResources {
  return {
    isPrecheck: false,
    vm: (id) => arm.vms.find(id, context, WITH_STATUS),
    disk: (id) => arm.disks.findWhenIdle(id, context),
    diskToAttach: (id) => arm.disks.findWhenIdle(id, context),
    nic: (id) => arm.nics.findWhenIdle(id, context),
    publicIp: (id) => arm.publicIps.findWhenIdle(id, context),
    securityGroup: (id) => arm.securityGroups.findWhenIdle(id, context),
  };
}

/**
 * For the precheck of many VMs at once. It reads one list for each type of resource and each group. If the login may not
 * read a list, it asks by name as the create will.
 */
export function readFromLists(arm: Arm, context: Context): ExistingResources {
  const { compute, network, disks } = arm;
  const listed = <T extends Provisioned & { name?: string }>(
    resources: Resources<T>,
    list: (group: string, options: ListOptions) => AsyncIterable<T>,
  ): Find<T> => {
    const groups = new Memo<string, ReadonlyMap<string | undefined, T> | typeof FORBIDDEN>();
    const readGroup = async (group: string): Promise<Map<string | undefined, T>> => {
      const all = (await ifPresent(collect((options) => list(group, options), context))) ?? [];
      return new Map(all.map((resource) => [resource.name?.toLowerCase(), resource]));
    };
    return async (id) => {
      const { group, name } = parseId(id);
      const byName = await groups.get(group.toLowerCase(), () => ifAllowed(readGroup(group)));
      return byName === FORBIDDEN ? resources.find(id, context) : byName.get(name.toLowerCase());
    };
  };
  const disk = listed(disks, (group, options) => compute.disks.listByResourceGroup(group, options));
  const unlisted = new Memo<string, Disk | undefined>();
  return {
    isPrecheck: true,
    vm: listed(arm.vms, (group, options) => compute.virtualMachines.list(group, options)),
    disk,
    // A list can lag, or leave out a disk that the login may read only by its id. That must not stop a run.
    diskToAttach: async (id) => (await disk(id)) ?? unlisted.get(id, () => disks.find(id, context)),
    nic: listed(arm.nics, (group, options) => network.networkInterfaces.list(group, options)),
    publicIp: listed(arm.publicIps, (group, options) => network.publicIPAddresses.list(group, options)),
    securityGroup: listed(arm.securityGroups, (group, options) =>
      network.networkSecurityGroups.list(group, options),
    ),
  };
}
