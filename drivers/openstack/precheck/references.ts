import { SettingError } from 'cloudctl/driver';
import type { NamedResource } from '../api/resources.ts';
import { withExtra } from '../create/extra.ts';
import { blameSetting, portOf } from '../create/spec.ts';
import { entriesIn, type Entry } from '../data-volumes/entries.ts';
import { requireAttachable } from '../data-volumes/kept.ts';
import { isUuid, noSuch } from '../lookups.ts';
import type { Vm } from '../settings/vm.ts';
import type { Precheck } from './findings.ts';
import { isLeftBy, type PlannedServer } from './planned-server.ts';

/** The services' databases may ignore case. */
export async function requireAmong(
  what: string,
  wanted: string,
  listing: Promise<NamedResource[]>,
): Promise<void> {
  const known = await listing;
  const names = known.map(({ name }) => name);
  const texts = [...names, ...known.map(({ id }) => id)];
  if (!texts.some((text) => text.toLowerCase() === wanted.toLowerCase())) throw noSuch(what, wanted, names);
}

async function requireZone({ lookups, context }: Precheck, zone: string): Promise<void> {
  const zones = await lookups.zones.get(context);
  if (!zones.includes(zone)) throw noSuch('availability zone', zone, zones);
}

async function requireFreePort(
  { lookups, context }: Precheck,
  id: string,
  replaced: string | undefined,
): Promise<void> {
  const port = (await lookups.ports.get(context, id)).find((each) =>
    [id, id.toLowerCase()].includes(each.id),
  );
  if (!port) throw new SettingError('nics', `there is no port '${id}'`);
  if (port.device_id !== '' && port.device_id !== replaced)
    throw new SettingError('nics', `port ${id} is in use by ${port.device_id}`);
}

/** Checks the names that a create hands to Nova without looking them up. `replaced` is the id of the VM's old server. */
export async function checkReferences(
  precheck: Precheck,
  vm: Vm,
  replaced: string | undefined,
): Promise<void> {
  const { lookups, findings, context } = precheck;
  const { settings } = withExtra(vm.settings);
  const { key_name: key, volume_type: type, availability_zone: zone } = settings;
  const checks: Promise<unknown>[] = [];
  const add = (setting: string, check: Promise<unknown>): number =>
    checks.push(blameSetting(setting, check).catch((error: unknown) => findings.lookupFailed(error, vm)));
  if (key) add('key_name', requireAmong('key pair', key, lookups.keyPairs.get(context)));
  if (type) add('volume_type', requireAmong('volume type', type, lookups.volumeTypes.get(context)));
  // Neutron makes a project's default group when it is first needed.
  for (const group of settings.security_groups.filter((name) => name !== 'default'))
    add('security_groups', requireAmong('security group', group, lookups.securityGroups.get(context, group)));
  // An administrator may add a host and a node, after colons.
  if (zone && !zone.includes(':')) add('availability_zone', requireZone(precheck, zone));
  for (const nic of settings.nics) {
    const port = portOf(nic);
    if (port) add('nics', requireFreePort(precheck, port, replaced));
    else if (nic['net-id']) add('nics', lookups.network.get(context, nic['net-id']));
  }
  await Promise.all(checks);
}

/** Checks what `block_device_mapping_v2` would attach. The source of a kept volume no longer matters, and may be gone. */
export async function checkMapping(
  precheck: Precheck,
  { vm, settings, kept, old }: PlannedServer,
): Promise<void> {
  const { lookups, findings, context } = precheck;
  const check = async ({ position, source, sourceId: id }: Entry): Promise<void> => {
    const volume = kept.get(position);
    if (volume?.status === 'in-use' && isLeftBy(old, volume)) return;
    if (volume) await requireAttachable(precheck, volume, context);
    else if ((source === 'volume' || source === 'image') && id !== undefined && isUuid(id))
      await blameSetting('block_device_mapping_v2', lookups[source].get(context, id));
  };
  await Promise.all(
    entriesIn(settings).map((entry) =>
      check(entry).catch((error: unknown) => findings.lookupFailed(error, vm)),
    ),
  );
}
