// What ARM checks of any resource that is written: its region, name, tags, zones and preconditions.
import { invalidParameter, known, refusal } from './failures.js';
import { same } from './store.js';

export const REGIONS = {
  eastus: { displayName: 'East US', zones: ['1', '2', '3'] },
  westus: { displayName: 'West US', zones: [] },
  westeurope: { displayName: 'West Europe', zones: ['1', '2', '3'] },
};

/** The rule for the names of network resources and disks. */
export const RESOURCE_NAME = /^[a-z\d]([\w.-]{0,78}\w)?$/i;

/** "East US" and "eastus" are one region. */
export function regionName(location) {
  return String(location).replaceAll(' ', '').toLowerCase();
}

export function checkRegion(location) {
  if (!location)
    throw refusal(400, 'LocationRequired', 'The location property is required for this definition.');
  const region = regionName(location);
  if (Object.hasOwn(REGIONS, region)) return region;
  const message = `The provided location '${location}' is not available. List of available regions is '${Object.keys(REGIONS).join(',')}'.`;
  throw refusal(400, 'LocationNotAvailableForResourceType', message);
}

export function checkTags(tags) {
  const entries = Object.entries(tags ?? {});
  if (entries.length > 50) throw refusal(400, 'TooManyTags', 'A resource can have at most 50 tags.');
  for (const [name, value] of entries) {
    if (!/^[^<>%&\\?/]{1,512}$/.test(name))
      throw refusal(
        400,
        'InvalidTagNameCharacters',
        `The tag name '${name}' is too long or has reserved characters.`,
      );
    if (typeof value !== 'string' || value.length > 256)
      throw refusal(
        400,
        'InvalidTagValueLength',
        `The value of tag '${name}' must be text of at most 256 characters.`,
      );
  }
}

/** The member of `choices` that `value` names, in Azure's spelling, or `fallback` if there is no value. */
export function choice(target, value, choices, fallback) {
  const found = value === undefined || value === null ? fallback : choices.find((one) => same(one, value));
  if (found === undefined)
    throw invalidParameter(
      target,
      `The value '${value}' of parameter '${target}' is not one of: ${choices.join(', ')}.`,
    );
  return found;
}

export function deleteOption(value) {
  return choice('deleteOption', value, ['Delete', 'Detach'], 'Detach');
}

export function checkPreconditions({ headers }, existing) {
  const wanted = headers['if-match'];
  if (existing && headers['if-none-match'] === '*') throw known('PreconditionFailed');
  if (wanted && !(existing && (wanted === '*' || wanted === existing.etag)))
    throw known('PreconditionFailed');
}

/** Checks a PUT, and returns the top-level fields of the resource that it describes. */
export function envelope(request, type, existing, nameRule = RESOURCE_NAME) {
  const { id, body } = request;
  const name = id.split('/').at(-1);
  checkPreconditions(request, existing);
  if (!nameRule.test(name)) throw refusal(400, 'InvalidResourceName', `Resource name ${name} is invalid.`);
  const location = checkRegion(body.location);
  if (existing && existing.location !== location) {
    const message = `The resource '${name}' already exists in location '${existing.location}'. A resource with the same name cannot be created in location '${location}'.`;
    throw refusal(409, 'InvalidResourceLocation', message);
  }
  checkTags(body.tags);
  for (const zone of body.zones ?? [])
    if (!REGIONS[location].zones.includes(zone))
      throw refusal(
        400,
        'InvalidAvailabilityZone',
        `The zone '${zone}' is not supported in location '${location}'.`,
      );
  return {
    name: existing?.name ?? name,
    id: existing?.id ?? id,
    type,
    location,
    ...(body.tags && { tags: body.tags }),
    ...(body.zones?.length > 0 && { zones: body.zones }),
  };
}

/** Stores `resource`, in the object that already stands for it if there is one. */
export function save(store, existing, resource) {
  if (!existing) return store.add(resource);
  for (const key of Object.keys(existing)) delete existing[key];
  return Object.assign(existing, resource);
}
