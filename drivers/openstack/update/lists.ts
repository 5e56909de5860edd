import { ifPresent } from '../api/errors.ts';
import { PORTS } from '../api/resources.ts';
import { blameSetting } from '../create/spec.ts';
import { heldAs, isDropped, type Comparison } from '../drift/comparison.ts';
import { metadataChanges, tagDrift } from '../drift/drift.ts';
import { securedPorts, securityGroupDrift } from '../drift/network.ts';
import { noteOfItems } from '../given-items.ts';
import { givenItemsOf, renewedItemsMetadata } from '../marks.ts';

// Updates a server's tags, metadata and security groups. Each keeps what somebody else has added.

async function updateTags(comparison: Comparison): Promise<void> {
  const { servers, server, settings, context } = comparison;
  if (tagDrift(comparison).length === 0) return;
  const { id, tags = [] } = server;
  for (const tag of tags.filter((each) => isDropped(server, 'tags', settings.tags, [each])))
    await ifPresent(servers.change([id, 'tags', tag], { method: 'DELETE' }, context));
  for (const tag of settings.tags.filter((each) => !tags.includes(each)))
    await servers.change([id, 'tags', tag], { method: 'PUT' }, context);
}

async function updateMetadata(comparison: Comparison): Promise<void> {
  const { servers, server, settings, context } = comparison;
  const { changed, dropped } = metadataChanges(comparison);
  for (const key of dropped)
    await ifPresent(servers.change([server.id, 'metadata', key], { method: 'DELETE' }, context));
  const values = Object.entries(settings.meta).filter(([key]) => changed.includes(key));
  if (values.length > 0) await servers.setMetadata(server.id, Object.fromEntries(values), context);
}

/** The ids of the groups that the settings name, if the server's have drifted. With none named, a create gives `default`. */
export async function groupsToGive(comparison: Comparison): Promise<string[] | undefined> {
  const { lookups, settings, context } = comparison;
  if ((await securityGroupDrift(comparison)).length === 0) return undefined;
  const names = settings.security_groups.length > 0 ? settings.security_groups : ['default'];
  const groups = names.map((name) =>
    blameSetting('security_groups', lookups.securityGroup.get(context, name)),
  );
  return (await Promise.all(groups)).map(({ id }) => id);
}

async function updateSecurityGroups(comparison: Comparison): Promise<void> {
  const { api, listings, server, settings, context } = comparison;
  const wanted = await groupsToGive(comparison);
  const groups = wanted && (await listings.securityGroups.get(context));
  if (!wanted || !groups) return;
  const stays = (id: string): boolean =>
    !isDropped(server, 'security_groups', settings.security_groups, heldAs(id, groups));
  for (const port of securedPorts(comparison, await api.list(PORTS, { device_id: server.id }, context))) {
    const body = {
      port: { security_groups: [...new Set([...port.security_groups.filter(stays), ...wanted])] },
    };
    await api.change(PORTS, [port.id], { method: 'PUT', body }, context);
  }
}

export async function updateLists(comparison: Comparison): Promise<void> {
  const { servers, server, settings, context } = comparison;
  await updateTags(comparison);
  await updateMetadata(comparison);
  await updateSecurityGroups(comparison);
  // The note comes last, since only the old one shows what has to go.
  const note = noteOfItems(settings, givenItemsOf(server));
  if (note !== givenItemsOf(server))
    await servers.setMetadata(server.id, renewedItemsMetadata(note), context);
}
