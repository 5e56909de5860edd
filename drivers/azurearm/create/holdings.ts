import type { Disk, VirtualMachine } from '@azure/arm-compute';
import type { NetworkInterface, NetworkSecurityGroup, PublicIPAddress } from '@azure/arm-network';
import { Memo, type Context } from 'cloudctl/driver';
import type { Arm, Options, Provisioned } from '../api/arm.ts';
import { ifPresent } from '../api/errors.ts';
import { partsOf } from '../api/ids.ts';
import { collect, type ListOptions } from '../api/pages.ts';

type Find<T> = (id: string) => Promise<T | undefined>;

/** What the subscription already holds under the names that a create would use. */
export interface Holdings {
  /** The create comes later, so what is on its way out will be no hindrance. */
  readonly isForecast: boolean;
  readonly vm: Find<VirtualMachine>;
  readonly disk: Find<Disk>;
  readonly diskToAttach: Find<Disk>;
  readonly nic: Find<NetworkInterface>;
  readonly publicIp: Find<PublicIPAddress>;
  readonly securityGroup: Find<NetworkSecurityGroup>;
}

interface Client<T> {
  get(group: string, name: string, options: Options): Promise<T>;
}

/** For a create, which must not write over anything. It waits out what a dead run left under way. */
export function currentHoldings(arm: Arm, context: Context): Holdings {
  const atRest =
    <T extends Provisioned>(client: Client<T>): Find<T> =>
    (id) =>
      arm.atRest(id, context, (options) => client.get(partsOf(id).group, partsOf(id).name, options));
  return {
    isForecast: false,
    vm: (id) =>
      ifPresent(
        arm.compute.virtualMachines.get(partsOf(id).group, partsOf(id).name, { abortSignal: context.signal }),
      ),
    disk: atRest(arm.compute.disks),
    diskToAttach: atRest(arm.compute.disks),
    nic: atRest(arm.network.networkInterfaces),
    publicIp: atRest(arm.network.publicIPAddresses),
    securityGroup: atRest(arm.network.networkSecurityGroups),
  };
}

/** For many VMs at once: one list of each kind that is asked for, in each group. */
export function listedHoldings({ compute, network }: Arm, context: Context): Holdings {
  const listed = <T extends { name?: string }>(
    list: (group: string, options: ListOptions) => AsyncIterable<T>,
  ): Find<T> => {
    const groups = new Memo<string, ReadonlyMap<string | undefined, T>>();
    return async (id) => {
      const { group, name } = partsOf(id);
      const byName = await groups.get(group.toLowerCase(), async () => {
        const all = (await ifPresent(collect((options) => list(group, options), context))) ?? [];
        return new Map(all.map((resource) => [resource.name?.toLowerCase(), resource]));
      });
      return byName.get(name.toLowerCase());
    };
  };
  const disk = listed((group, options) => compute.disks.listByResourceGroup(group, options));
  const unlisted = new Memo<string, Disk | undefined>();
  return {
    isForecast: true,
    vm: listed((group, options) => compute.virtualMachines.list(group, options)),
    disk,
    // A list can lag, or leave out what the login may read only by itself. That must not stop a run.
    diskToAttach: async (id) =>
      (await disk(id)) ??
      unlisted.get(id, () =>
        ifPresent(compute.disks.get(partsOf(id).group, partsOf(id).name, { abortSignal: context.signal })),
      ),
    nic: listed((group, options) => network.networkInterfaces.list(group, options)),
    publicIp: listed((group, options) => network.publicIPAddresses.list(group, options)),
    securityGroup: listed((group, options) => network.networkSecurityGroups.list(group, options)),
  };
}
