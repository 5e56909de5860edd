import type { Subnet } from '@azure/arm-network';
import { Memo, SettingError, type Context } from 'cloudctl/driver';
import * as z from 'zod';
import type { Arm } from '../api/arm.ts';
import { ifPresent, isForbidden } from '../api/errors.ts';
import { idOf, partsOf } from '../api/ids.ts';
import { COMPUTE_API, NETWORK_API } from '../api/rest.ts';
import { normalLocation } from '../settings/shared.ts';
import type { InterfaceSettings } from '../settings/vm.ts';
import { opensPort, securityGroup } from './exposure.ts';
import { resolveImage, type Image } from './images.ts';
import { requireIn } from './region.ts';

export const RESOURCES_API = '2021-04-01';

const located = z.object({ location: z.string() });
const loadBalancer = z.object({
  properties: z.object({
    backendAddressPools: z.array(z.object({ id: z.string(), name: z.string() })).default([]),
  }),
});

/** What exists already, and many VMs refer to. Each thing is looked up once a run. */
export class Surroundings {
  readonly #arm: Arm;
  readonly #known = new Memo<string, unknown>();
  readonly #claimed = new Map<string, string>();

  constructor(arm: Arm) {
    this.#arm = arm;
  }

  /** Keeps two VMs of one run from both making, or both taking, the part that their profile names. */
  claim(setting: string, id: string, vmId: string): void {
    const other = this.#claimed.get(id.toLowerCase()) ?? vmId;
    if (other !== vmId)
      throw new SettingError(
        setting,
        `${partsOf(other).name} also uses the name ${partsOf(id).name}; give each VM its own`,
      );
    this.#claimed.set(id.toLowerCase(), vmId);
  }

  async locationOfGroup(group: string, context: Context): Promise<string> {
    const path = `/subscriptions/${this.#arm.subscription}/resourceGroups/${group}`;
    const found = await this.#read(path, RESOURCES_API, located, context);
    if (!found) throw new SettingError('resource_group', `there is no resource group '${group}'`);
    return normalLocation(found.location);
  }

  image(text: string, group: string, location: string, context: Context): Promise<Image> {
    return this.#once(`image ${text} ${group} ${location}`, () =>
      resolveImage(this.#arm, text, group, location, context),
    );
  }

  async subnet(
    nic: InterfaceSettings,
    vmGroup: string,
    location: string,
    { signal }: Context,
  ): Promise<Subnet> {
    const group = nic.network_resource_group ?? vmGroup;
    const read = (): ReturnType<Arm['network']['virtualNetworks']['get']> =>
      this.#arm.network.virtualNetworks.get(group, nic.network, { abortSignal: signal });
    const network = await this.#once(`network ${group} ${nic.network}`, () => ifPresent(read()));
    if (!network)
      throw new SettingError(
        'network',
        `group '${group}' has no virtual network '${nic.network}'; network_resource_group names another group`,
      );
    requireIn(location, 'network', `network '${nic.network}'`, network.location);
    const subnets = network.subnets ?? [];
    const subnet = subnets.find(({ name }) => name?.toLowerCase() === nic.subnet.toLowerCase());
    if (!subnet)
      throw new SettingError(
        'subnet',
        `network '${nic.network}' has no subnet '${nic.subnet}'; it has ${subnets.map(({ name }) => name).join(', ')}`,
      );
    return subnet;
  }

  /** Whether a security group opens the port; `undefined` if the login may use the group but not read it. */
  opens(id: string, port: number, location: string, context: Context): Promise<boolean | undefined> {
    const what = `security group '${partsOf(id).name}' in group '${partsOf(id).group}'`;
    return this.#once(`opens ${id} ${port} ${location}`, async () => {
      try {
        const found = await this.#read(id, NETWORK_API, securityGroup.extend(located.shape), context);
        if (!found) throw new SettingError('security_group', `there is no ${what}`);
        requireIn(location, 'security_group', what, found.location);
        return opensPort(found, port);
      } catch (error) {
        if (isForbidden(error)) return undefined;
        throw error;
      }
    });
  }

  async availabilitySet(name: string, group: string, location: string, context: Context): Promise<string> {
    const id = idOf(this.#arm.subscription, group, 'availabilitySet', name);
    const found = await this.#read(id, COMPUTE_API, located, context);
    if (!found) throw new SettingError('availability_set', `there is no availability set '${name}'`);
    requireIn(location, 'availability_set', `availability set '${name}'`, found.location);
    return id;
  }

  /** A load balancer is looked for in the VM's group, and then in the network's. */
  async backendPools(nic: InterfaceSettings, vmGroup: string, context: Context): Promise<string[]> {
    const given = nic.load_balancer_backend_address_pools ?? [];
    const wanted = Array.isArray(given)
      ? given
      : Object.entries(given).flatMap(([balancer, pools]) =>
          pools.map((pool) => ({
            id: undefined,
            load_balancer_name: balancer,
            backend_address_pool_name: pool,
          })),
        );
    const groups = [...new Set([vmGroup, nic.network_resource_group ?? vmGroup])];
    return Promise.all(
      wanted.map(async ({ id, load_balancer_name: balancer = '', backend_address_pool_name: pool = '' }) => {
        if (id !== undefined) return id;
        for (const group of groups) {
          const found = await this.#read(
            idOf(this.#arm.subscription, group, 'loadBalancer', balancer),
            NETWORK_API,
            loadBalancer,
            context,
          );
          const match = found?.properties.backendAddressPools.find(
            ({ name }) => name.toLowerCase() === pool.toLowerCase(),
          );
          if (match) return match.id;
        }
        throw new SettingError(
          'load_balancer_backend_address_pools',
          `there is no load balancer '${balancer}' with a pool '${pool}' in ${groups.join(' or ')}`,
        );
      }),
    );
  }

  #read<T>(path: string, apiVersion: string, shape: z.ZodType<T>, context: Context): Promise<T | undefined> {
    return this.#once(path, () => ifPresent(this.#arm.rest.get(path, apiVersion, shape, context)));
  }

  #once<T>(key: string, look: () => Promise<T>): Promise<T> {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- a key always stands for the same look-up
    return this.#known.get(key, look) as Promise<T>;
  }
}
