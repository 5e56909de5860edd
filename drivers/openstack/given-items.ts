import { createHash } from 'node:crypto';
import { portOf } from './create/spec.ts';
import type { VmSettings } from './settings/vm.ts';

// A server's mark notes the items of the lists that it was made from. Only that tells an item that has since been
// taken out of the settings, which is drift, from one that somebody else added to the server, which is not.

/** The letters are a stored format. */
const LETTERS = { security_groups: 'g', network: 'n', volumes: 'v', tags: 't', meta: 'm' } as const;
/** As many as a value of metadata holds. */
const MOST_ITEMS = 28;

export type ItemKind = keyof typeof LETTERS;

function digestOf(kind: ItemKind, item: string): string {
  return LETTERS[kind] + createHash('sha256').update(item).digest('hex').slice(0, 7);
}

/** The network or port of each interface, as the settings name it. */
export function interfacesOf({ nics, network }: VmSettings): string[] {
  return nics.length > 0
    ? nics.flatMap((nic) => portOf(nic) ?? nic['net-id'] ?? nic['net-name'] ?? [])
    : network;
}

/** An update changes no interface, so it gives the `earlier` note, whose networks stay. */
export function noteOfItems(settings: VmSettings, earlier?: string): string {
  const lists: [ItemKind, readonly string[]][] = [
    ['security_groups', settings.security_groups],
    ['network', earlier === undefined ? interfacesOf(settings) : []],
    ['volumes', settings.volumes.map(({ volume }) => volume)],
    ['tags', settings.tags],
    ['meta', Object.keys(settings.meta)],
  ];
  const digests = lists.flatMap(([kind, items]) => items.map((item) => digestOf(kind, item)));
  const networks = earlier?.split(' ').filter((digest) => digest.startsWith(LETTERS.network)) ?? [];
  return [...networks, ...digests].slice(0, MOST_ITEMS).join(' ');
}

export function notesAny(note: string, kind: ItemKind): boolean {
  return note.split(' ').some((digest) => digest.startsWith(LETTERS[kind]));
}

export function notesItem(note: string, kind: ItemKind, item: string): boolean {
  return notesAny(note, kind) && note.includes(digestOf(kind, item));
}
