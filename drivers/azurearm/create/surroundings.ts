import type { Subnet } from '@azure/arm-network';
import { CloudError, type Context } from 'cloudctl/driver';
import * as z from 'zod';
import { ifPresent, type Arm } from '../api/arm.ts';
import { ArmError } from '../api/errors.ts';
import { idOf, partsOf } from '../api/ids.ts';
import { normalLocation } from '../settings/shared.ts';
import type { InterfaceSettings } from '../settings/vm.ts';
import { opensPort, securityGroup } from './exposure.ts';
import { resolveImage, type Image } from './images.ts';

export const RESOURCES_API = '2021-04-01';
const NETWORK_API = '2025-05-01';
const COMPUTE_API = '2025-04-01';

const located = z.object({ location: z.string() });
const loadBalancer = z.object({
  properties: z.object({
    backendAddressPools: z.array(z.object({ id: z.string(), name: z.string() })).default([]),
  }),
});

/** What exists already, and many VMs refer to. Each thing is looked up once a run. */
export class Surroundings {
  readonly #arm: Arm;
  readonly #known = new Map<string, Promise<unknown>>();
  readonly #claimed = new Map<string, string>();

  constructor(arm: Arm) {
    this.#arm = arm;
  }

  /** Keeps two VMs of one run from both making, or both taking, the part that their profile names. */
  claim(ids: readonly string[], vmId: string): void {
    for (const id of ids) {
      const other = this.#claimed.get(id.toLowerCase()) ?? vmId;
      if (other !== vmId)
        throw new CloudError(
          `${partsOf(other).name} also uses the name ${partsOf(id).name}; give each VM its own`,
        );
      this.#claimed.set(id.toLowerCase(), vmId);
    }
  }

  async locationOfGroup(group: string, context: Context): Promise<string> {
    const path = `/subscriptions/${this.#arm.subscription}/resourceGroups/${group}`;
    return normalLocation(
      (await this.#required(`resource group '${group}'`, path, RESOURCES_API, located, context)).location,
    );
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
      throw new CloudError(
        `group '${group}' has no virtual network '${nic.network}'; network_resource_group names another group`,
      );
    if (normalLocation(network.location ?? '') !== location)
      throw new CloudError(
        `network '${nic.network}' is in ${network.location}, but the VM is to be in ${location}`,
      );
    const subnets = network.subnets ?? [];
    const subnet = subnets.find(({ name }) => name?.toLowerCase() === nic.subnet.toLowerCase());
    if (!subnet)
      throw new CloudError(
        `network '${nic.network}' has no subnet '${nic.subnet}'; it has ${subnets.map(({ name }) => name).join(', ')}`,
      );
    return subnet;
  }

  /** Whether a security group opens the port; `undefined` if the login may use the group but not read it. */
  async opens(id: string, port: number, context: Context): Promise<boolean | undefined> {
    try {
      return opensPort(
        await this.#required(
          `security group '${partsOf(id).name}' in group '${partsOf(id).group}'`,
          id,
          NETWORK_API,
          securityGroup,
          context,
        ),
        port,
      );
    } catch (error) {
      if (error instanceof ArmError && error.status === 403) return undefined;
      throw error;
    }
  }

  async availabilitySet(name: string, group: string, context: Context): Promise<string> {
    const id = idOf(this.#arm.subscription, group, 'availabilitySet', name);
    await this.#required(`availability set '${name}'`, id, COMPUTE_API, located, context);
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
        throw new CloudError(
          `there is no load balancer '${balancer}' with a pool '${pool}' in ${groups.join(' or ')}`,
        );
      }),
    );
  }

  #read<T>(path: string, apiVersion: string, shape: z.ZodType<T>, context: Context): Promise<T | undefined> {
    return this.#once(path, () => ifPresent(this.#arm.get(path, apiVersion, shape, context)));
  }

  async #required<T>(
    what: string,
    path: string,
    apiVersion: string,
    shape: z.ZodType<T>,
    context: Context,
  ): Promise<T> {
    const found = await this.#read(path, apiVersion, shape, context);
    if (found === undefined) throw new CloudError(`there is no ${what}`);
    return found;
  }

  /** A failure is not remembered: the next VM asks again. */
  #once<T>(key: string, look: () => Promise<T>): Promise<T> {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- a key always stands for the same look-up
    let pending = this.#known.get(key) as Promise<T> | undefined;
    if (!pending) {
      pending = look();
      this.#known.set(key, pending);
      pending.catch(() => this.#known.delete(key));
    }
    return pending;
  }
}
