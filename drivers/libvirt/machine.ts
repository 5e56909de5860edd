// A domain, as the core and the operator see it.
import { kindByRange, type Address, type DefaultGateway, type Fields, type Machine } from 'cloudctl/driver';
import { readMark, type StoredMark } from './marks.ts';
import type { DomainRef } from './rpc/daemon.ts';
import { all, textAt, type Element } from './xml.ts';

/** Salt's names for libvirt's states, by number. It has none for the last. */
const STATES = ['running', 'running', 'running', 'paused', 'shutdown', 'shutdown', 'crashed', 'suspended'];
const SHUT_OFF = 5;

export interface Domain {
  readonly ref: DomainRef;
  /** As it runs, if it does. */
  readonly xml: Element;
  readonly state: number;
}

export interface Vm extends Machine, Domain {
  readonly stored: StoredMark | undefined;
}

export interface Disk {
  readonly xml: Element;
  /** Such as `vda`. */
  readonly target: string;
  /** Its file or block device. An empty drive has none, nor has a disk that is on a network or is given as a volume. */
  readonly path: string | undefined;
  /** For a disk that is given as a volume. */
  readonly volume: { readonly pool: string; readonly name: string } | undefined;
  readonly serial: string | undefined;
  readonly isReadOnly: boolean;
}

export interface Card {
  /** Such as `network` or `bridge`. */
  readonly type: string;
  readonly network: string | undefined;
  readonly bridge: string | undefined;
  readonly mac: string;
}

export function isOff({ state }: Domain): boolean {
  return state === SHUT_OFF;
}

/** The mark of a domain that cloudctl created. One that it has only bootstrapped has a mark too, which says nothing of its origin. */
export function creationOf({ stored }: Vm): StoredMark | undefined {
  return (stored?.image ?? stored?.base) === undefined ? undefined : stored;
}

/** The base of a clone, whether cloudctl or salt-cloud made it. */
export function baseOf(vm: Vm): string | undefined {
  const created = creationOf(vm);
  return created ? created.base : /^Cloned from (.+)/.exec(textAt(vm.xml, 'description') ?? '')?.[1];
}

export function disksOf(domain: Element): Disk[] {
  return all(domain, 'devices/disk').map((xml) => {
    const [pool, name] = [textAt(xml, 'source@pool'), textAt(xml, 'source@volume')];
    return {
      xml,
      target: textAt(xml, 'target@dev') ?? '',
      path: textAt(xml, 'source@file') ?? textAt(xml, 'source@dev'),
      volume: pool === undefined || name === undefined ? undefined : { pool, name },
      serial: textAt(xml, 'serial'),
      isReadOnly: all(xml, 'readonly').length > 0,
    };
  });
}

/** The first that the guest can write to. */
export function systemDiskOf(domain: Element): Disk | undefined {
  return disksOf(domain).find(({ isReadOnly }) => !isReadOnly);
}

/** A running card has the bridge of its network too. Only one that has no network is given a bridge here. */
export function cardsOf(domain: Element): Card[] {
  return all(domain, 'devices/interface').map((xml) => {
    const network = textAt(xml, 'source@network');
    const bridge = network === undefined ? textAt(xml, 'source@bridge') : undefined;
    return { type: textAt(xml, '@type') ?? '', network, bridge, mac: textAt(xml, 'mac@address') ?? '' };
  });
}

export function hardwareOf(domain: Element): { cpus: number; memory: number } {
  const cpus = Number(textAt(domain, 'vcpu@current') ?? textAt(domain, 'vcpu'));
  return { cpus, memory: Math.round(Number(textAt(domain, 'memory')) / 1024) };
}

/** salt-cloud lists every address as public. Each can also be chosen by its range. */
export function addressOf(ip: string, { network, bridge }: Card): Address {
  return {
    ip,
    kinds: kindByRange(ip) === 'private' ? ['public', 'private'] : ['public'],
    network: network ?? bridge,
  };
}

export interface Surroundings {
  readonly addresses: readonly Address[];
  readonly unready: string | undefined;
  readonly gateway: DefaultGateway | undefined;
  readonly isBase: boolean;
}

export function toVm(domain: Domain, { addresses, unready, gateway, isBase }: Surroundings): Vm {
  const { ref, xml } = domain;
  const [name] = ref;
  const id = textAt(xml, 'uuid') ?? '';
  const { stored, unreadable } = readMark(xml, id);
  const { cpus, memory } = hardwareOf(xml);
  const state = STATES[domain.state] ?? 'unknown';
  const cards = cardsOf(xml);
  const summary = {
    id,
    image: stored?.image ?? stored?.base ?? '',
    size: `${cpus} CPU, ${memory} MB`,
    state,
    private_ips: [],
    public_ips: addresses.map(({ ip }) => ip).filter((ip) => !ip.includes(':')),
  };
  const details: Fields = {
    ...summary,
    name,
    type: textAt(xml, '@type'),
    num_cpus: cpus,
    memory,
    disks: new Map(disksOf(xml).map(({ target, path, volume }) => [target, path ?? volume?.name ?? ''])),
    networks: cards.map(({ network, bridge, mac }) => ({ network, bridge, mac })),
  };
  return {
    ...domain,
    id,
    name,
    power: isOff(domain) ? 'stopped' : state === 'running' ? state : 'other',
    addresses,
    unready,
    // A bridged guest is on the same network as its hypervisor, and needs no gateway.
    gateway: cards.some(({ type }) => type === 'network') ? gateway : undefined,
    stored,
    mark: stored?.mark,
    unreadable,
    halfMade: stored?.pending !== undefined,
    protected: isBase,
    summary,
    details,
  };
}
