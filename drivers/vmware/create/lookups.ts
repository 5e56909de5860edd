import { abortable, CloudError, Memo, warnOnce } from 'cloudctl/driver';
import { decodeName, encodeName } from '../inventory/names.ts';
import { entityOf, KINDS, mayReferTo, VM_NAMES, type Entity } from '../inventory/tree.ts';
import type { Vm } from '../inventory/vm.ts';
import type { CardSettings } from '../settings/devices.ts';
import { isFault } from '../soap/faults.ts';
import type { Props } from '../soap/properties.ts';
import { typed, type Typed } from '../soap/request.ts';
import type { Ref, Value } from '../soap/value.ts';
import type { Vsphere } from '../vsphere.ts';

/** What narrows the search for a datastore or a network. */
export interface SearchScope {
  readonly datacenter: Entity | undefined;
  /** The cluster, or stand-alone host, that the VM will run on. */
  readonly cluster: Entity | undefined;
}

/** Looks up what new VMs refer to: each thing once a run, however many VMs name it. */
export class Lookups {
  readonly vsphere: Vsphere;
  /** By object, and then by paths. */
  readonly #props = new Map<string, Memo<string, Props>>();
  readonly #specs = new Memo<string, Value>();
  readonly #sources = new Memo<'all', Entity[]>();
  /** The names of the VMs that this run has made since `#sources` was fetched. */
  readonly #madeSince = new Set<string>();
  /** The `clonefrom` values that matched nothing, and have had their second fetch. */
  readonly #missed = new Set<string>();
  readonly #reservations = new Map<string, string>();
  /** The VMs of a map share their settings, so each problem with those is logged once. */
  readonly warn = warnOnce();

  constructor(vsphere: Vsphere) {
    this.vsphere = vsphere;
  }

  /** This run has made or changed the VM, so what was read of it is out of date. */
  forget({ ref, name }: Vm): void {
    this.#props.delete(ref.key);
    this.#madeSince.add(encodeName(name));
  }

  /** The VMs of this name that the run's listing showed as still being made there. */
  async pendingNamesakes(name: string, datacenter: Entity, signal: AbortSignal): Promise<Ref[]> {
    const tree = await this.vsphere.inventory.infrastructure(signal);
    const isThere = (vm: Vm): boolean =>
      (tree.enclosing(tree.get(entityOf(vm).parent), 'Datacenter') ?? datacenter) === datacenter;
    return this.vsphere.pendingClones.listed
      .filter((vm) => vm.isBeingMade && vm.name === name && isThere(vm))
      .map(({ ref }) => ref);
  }

  /** Reserves something that only one VM can have. Returns the VM that holds it, which is the first to have asked. */
  reserve(what: string, vm: string): string {
    const holder = this.#reservations.get(what) ?? vm;
    this.#reservations.set(what, holder);
    return holder;
  }

  propsOf(ref: Ref, paths: readonly string[], signal: AbortSignal): Promise<Props> {
    const { properties, session } = this.vsphere;
    const known = this.#props.get(ref.key) ?? new Memo<string, Props>();
    this.#props.set(ref.key, known);
    const fetch = (): Promise<Props> => properties.ofExisting(ref, paths, session.lifetime);
    return abortable(known.get(paths.join(), fetch), signal);
  }

  async summaryOf(ref: Ref, signal: AbortSignal): Promise<Value | undefined> {
    return (await this.propsOf(ref, ['summary'], signal)).get('summary');
  }

  /** Every VM and template. They are fetched again if the setting may mean one that this run has made since. */
  sources(text: string, signal: AbortSignal): Promise<Entity[]> {
    const { properties, session } = this.vsphere;
    if ([...this.#madeSince].some((name) => mayReferTo(text, name))) {
      this.#sources.forget('all');
      this.#madeSince.clear();
    }
    const fetch = async (): Promise<Entity[]> =>
      (await properties.all(VM_NAMES, session.lifetime)).map(entityOf);
    return abortable(this.#sources.get('all', fetch), signal);
  }

  /** Finds a clone's source. A whole path may lead out of the datacenter. */
  async source(text: string, datacenter: Entity | undefined, signal: AbortSignal): Promise<Entity> {
    const tree = await this.vsphere.inventory.infrastructure(signal);
    const search = { what: 'VM or template', text, within: text.startsWith('/') ? undefined : datacenter };
    const among = await this.sources(text, signal);
    if (tree.matches({ ...search, among }).length > 0) return tree.resolve({ ...search, among });
    // Another provider of this run may have made it.
    if (!this.#missed.has(text)) this.#sources.forget('all');
    this.#missed.add(text);
    return tree.resolve({ ...search, among: await this.sources(text, signal) });
  }

  storedSpec(name: string, signal: AbortSignal): Promise<Value> {
    const { session } = this.vsphere;
    const fetch = async (): Promise<Value> => {
      const call = { on: 'customizationSpecManager', method: 'GetCustomizationSpec', with: { name } };
      const item = await session.query(call, session.lifetime).catch((error: unknown) => {
        if (!isFault(error, 'NotFound')) throw error;
      });
      const spec = item?.at('spec');
      if (!spec) throw new CloudError(`there is no customization_spec '${name}'`);
      return spec;
    };
    return abortable(this.#specs.get(name, fetch), signal);
  }

  /** A datastore, or failing that a datastore cluster. */
  async storage(text: string, scope: SearchScope, signal: AbortSignal): Promise<Entity> {
    const tree = await this.vsphere.inventory.infrastructure(signal);
    const search = { what: 'datastore', text, within: scope.datacenter, among: tree.ofType(KINDS.datastore) };
    if (tree.matches(search).length === 0) search.among.push(...tree.ofType(KINDS['datastore cluster']));
    return tree.resolve({ ...search, usable: await this.#reachableFrom(scope, 'datastore', signal) });
  }

  /** The datastore itself, or a cluster's usable member with the most free space. */
  async datastoreIn(storage: Entity, signal: AbortSignal): Promise<Entity> {
    if (storage.ref.type !== 'StoragePod') return storage;
    const tree = await this.vsphere.inventory.infrastructure(signal);
    const members = await Promise.all(
      tree.childrenOf(storage.ref).map(async (member) => {
        const summary = await this.summaryOf(member.ref, signal);
        const usable =
          summary?.at('accessible')?.flag && (summary.at('maintenanceMode')?.text ?? 'normal') === 'normal';
        return usable ? { member, free: summary.at('freeSpace')?.number ?? 0 } : [];
      }),
    );
    const [emptiest] = members.flat().toSorted((a, b) => b.free - a.free);
    if (!emptiest)
      throw new CloudError(`the datastore cluster '${storage.name}' has no datastore that can be used`);
    return emptiest.member;
  }

  /** The backing that plugs a card into this network. */
  async networkBacking(
    text: string,
    switchType: CardSettings['switch_type'],
    scope: SearchScope,
    signal: AbortSignal,
  ): Promise<Typed> {
    const tree = await this.vsphere.inventory.infrastructure(signal);
    const fits = ({ ref }: Entity): boolean =>
      switchType === undefined ||
      (ref.type === 'DistributedVirtualPortgroup') === (switchType === 'distributed');
    const search = { what: 'network', text, within: scope.datacenter, among: tree.ofType(KINDS.network) };
    const matches = tree.matches(search);
    if (matches.length > 0 && !matches.some(fits))
      throw new CloudError(
        `the network '${text}' is not on a ${switchType} switch; correct switch_type, or leave it out`,
      );
    const usable = await this.#reachableFrom(scope, 'network', signal);
    const { ref, name } = tree.resolve({ ...search, among: search.among.filter(fits), usable });
    if (ref.type === 'Network') {
      // This is the host's name for the port group, and not the inventory's. Escapes are sent only if the user wrote them, as in salt-cloud.
      const deviceName = text === name ? name : decodeName(name);
      return typed('VirtualEthernetCardNetworkBackingInfo', { deviceName, network: ref });
    }
    if (ref.type === 'OpaqueNetwork') {
      const summary = await this.summaryOf(ref, signal);
      return typed('VirtualEthernetCardOpaqueNetworkBackingInfo', {
        opaqueNetworkId: summary?.at('opaqueNetworkId')?.text ?? '',
        opaqueNetworkType: summary?.at('opaqueNetworkType')?.text ?? '',
      });
    }
    const group = await this.propsOf(ref, ['key', 'config.distributedVirtualSwitch'], signal);
    const owner = group.get('config.distributedVirtualSwitch')?.ref;
    const switchUuid = owner && (await this.propsOf(owner, ['uuid'], signal)).get('uuid')?.text;
    if (!switchUuid)
      throw new CloudError(
        `cannot read the switch of the port group '${text}'; the user needs read access to it`,
      );
    const port = { switchUuid, portgroupKey: group.get('key')?.text ?? ref.value };
    return typed('VirtualEthernetCardDistributedVirtualPortBackingInfo', { port });
  }

  /** Those that a cluster can reach. */
  async datastoresOf(cluster: Entity, signal: AbortSignal): Promise<Entity[]> {
    const tree = await this.vsphere.inventory.infrastructure(signal);
    const isReached = await this.#reachableFrom({ datacenter: undefined, cluster }, 'datastore', signal);
    return tree.ofType(KINDS.datastore).filter(isReached);
  }

  async #reachableFrom(
    { cluster }: SearchScope,
    path: 'datastore' | 'network',
    signal: AbortSignal,
  ): Promise<(entity: Entity) => boolean> {
    const reached =
      cluster && (await this.propsOf(cluster.ref, ['datastore', 'network'], signal)).get(path)?.children;
    return (entity) => reached?.some(({ ref }) => ref?.key === entity.ref.key) ?? true;
  }
}
