import type { Data, Fields } from 'cloudctl/driver';

/** The keys under these are the user's own. */
const VERBATIM = new Set(['tags', 'settings', 'userAssignedIdentities']);

function snakeCase(key: string): string {
  return key
    .replace(/([a-z\d])([A-Z])/g, '$1_$2')
    .replace(/([A-Z]+)([A-Z][a-z]{2})/g, '$1_$2')
    .toLowerCase();
}

function convert(value: unknown, renameKeys: boolean): Data {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map((item) => convert(item, renameKeys));
  if (typeof value === 'object' && value !== null) return fieldsOf(value, renameKeys);
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean' ? value : null;
}

function fieldsOf(resource: object, renameKeys: boolean): Fields {
  const entries = Object.entries(resource).flatMap(
    ([key, value]: [string, unknown]): [string, Data | undefined][] => {
      if (value === undefined || value === null) return [];
      if (renameKeys && key === 'properties' && typeof value === 'object')
        return Object.entries(fieldsOf(value, true));
      return [[renameKeys ? snakeCase(key) : key, convert(value, renameKeys && !VERBATIM.has(key))]];
    },
  );
  return Object.fromEntries(entries);
}

/** A resource as Salt prints it, which is the Python SDK's form: `properties` flattened, snake_case keys, no nulls. */
export function saltShape(resource: object): Fields {
  return fieldsOf(resource, true);
}

export function byName<T extends { id?: unknown; name?: unknown }>(
  resources: readonly T[],
  shape: (resource: T) => Fields = saltShape,
): Map<string, Fields> {
  const named = new Map<string, Fields>();
  for (const resource of resources) {
    const name = String(resource.name);
    // Two groups can each have a network of one name, and neither may hide the other.
    named.set(named.has(name) ? `${name} (${String(resource.id)})` : name, shape(resource));
  }
  return named;
}
