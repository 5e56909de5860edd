// The subscription's resources in wire format, found by id whatever its case.
import { known } from './failures.js';

export const VM = 'Microsoft.Compute/virtualMachines';
export const DISK = 'Microsoft.Compute/disks';
export const NIC = 'Microsoft.Network/networkInterfaces';
export const PUBLIC_IP = 'Microsoft.Network/publicIPAddresses';
export const SECURITY_GROUP = 'Microsoft.Network/networkSecurityGroups';
export const SUBNET = 'Microsoft.Network/virtualNetworks/subnets';
export const POOL = 'Microsoft.Network/loadBalancers/backendAddressPools';
export const GROUP = 'Microsoft.Resources/resourceGroups';

/** Azure ignores case in ids, names and enumerations. */
export function same(one, other) {
  return String(one).toLowerCase() === String(other).toLowerCase();
}

/** A time as Azure writes it. */
export function timestamp() {
  return new Date().toISOString().replace('Z', '0000+00:00');
}

/** Records in `owner.properties[field]` that `id` uses it. `owner` may have been removed. */
export function link(owner, field, id) {
  if (owner) owner.properties[field] = [...(owner.properties[field] ?? []), { id }];
}

/** Undoes `link`. Azure leaves such a list out while it is empty. */
export function unlink(owner, field, id) {
  if (!owner?.properties[field]) return;
  owner.properties[field] = owner.properties[field].filter((user) => !same(user.id, id));
  if (owner.properties[field].length === 0) delete owner.properties[field];
}

export class Store {
  #resources = new Map();
  #byType = new Map();
  #hidden = new WeakMap();
  #serial = 0;
  onChange = () => undefined;

  get(id) {
    return this.#resources.get(String(id).toLowerCase());
  }

  /** The resource at `id`, provided that it is of this type. */
  find(type, id) {
    const resource = this.get(id);
    return resource?.type === type ? resource : undefined;
  }

  /** The resource at `id`, or ARM's 404. */
  need(id) {
    const resource = this.get(id);
    if (resource) return resource;
    const [, , , , group, , ...rest] = id.split('/');
    throw known(
      'ResourceNotFound',
      `The Resource '${rest.join('/')}' under resource group '${group}' was not found.`,
    );
  }

  /** What Azure knows about a resource and does not show in it. */
  hidden(resource) {
    return this.#hidden.get(resource);
  }

  /** Resources of a type, oldest first, whose ids lie under `scope`. */
  list(type, scope = '') {
    const ofType = this.#ofType(type);
    // Every resource lies under the subscription, and comparing thousands of ids for each page is slow.
    if (!/\/resourceGroups\//i.test(scope)) return [...ofType.values()];
    const prefix = `${scope.toLowerCase()}/`;
    return [...ofType].filter(([key]) => key.startsWith(prefix)).map(([, resource]) => resource);
  }

  #ofType(type) {
    if (!this.#byType.has(type)) this.#byType.set(type, new Map());
    return this.#byType.get(type);
  }

  add(resource, hidden = {}) {
    this.#resources.set(resource.id.toLowerCase(), resource);
    this.#ofType(resource.type).set(resource.id.toLowerCase(), resource);
    this.#hidden.set(resource, { ...hidden, serial: ++this.#serial });
    this.onChange();
    return resource;
  }

  delete(resource) {
    if (this.get(resource.id) !== resource) return;
    this.#resources.delete(resource.id.toLowerCase());
    this.#ofType(resource.type).delete(resource.id.toLowerCase());
    this.onChange();
  }
}
