// Reads the hypervisor's domains, and writes their marks.
import { CloudError, retry, type Address, type DefaultGateway, type Provider } from 'cloudctl/driver';
import ipaddr from 'ipaddr.js';
import { addressOf, cardsOf, isOff, toVm, type Domain, type Vm } from './machine.ts';
import { markText, NAMESPACE, readMark, type StoredMark } from './marks.ts';
import { LibvirtError } from './rpc/connection.ts';
import { ignoring, isError, readDomain, type Daemon, type DomainRef } from './rpc/daemon.ts';
import { present, type Reader } from './rpc/xdr.ts';
import type { ProviderSettings } from './settings.ts';
import { all, element, parseXml, textAt, xmlText, type Element } from './xml.ts';

export const XML = { current: 0, withSecrets: 1, atNextStart: 2 };
export const AFFECT = { running: 1, atNextStart: 2 };
const METADATA_ELEMENT = 2;
const SOURCES = { lease: 0, agent: 1, arp: 2 };
const SOURCES_OF = {
  'ip-learning': ['lease'],
  'qemu-agent': ['agent'],
  any: ['lease', 'agent', 'arp'],
} as const;
const SILENT = {
  lease: 'it has no DHCP lease',
  agent: 'its agent reports none',
  arp: 'the ARP table has none',
};

function readCard(reply: Reader): { mac: string | undefined; ips: string[] } {
  const [, mac] = [reply.text(), reply.optionalText()];
  const addresses = reply.list(() => ({ family: reply.number(), ip: reply.text(), prefix: reply.number() }));
  return { mac: mac?.toLowerCase(), ips: addresses.map(({ ip }) => ip) };
}

function hasAgent({ xml }: Domain): boolean {
  return all(xml, 'devices/channel/target').some(
    (target) =>
      textAt(target, '@name') === 'org.qemu.guest_agent.0' && textAt(target, '@state') === 'connected',
  );
}

export class Domains {
  readonly #daemon: Daemon;
  readonly #gateway: DefaultGateway | undefined;
  readonly #bases: () => Promise<ReadonlySet<unknown>>;

  /** `bases` gives the names that the configuration has as `base_domain`. */
  constructor(
    daemon: Daemon,
    { settings }: Provider<ProviderSettings>,
    bases: () => Promise<ReadonlySet<unknown>>,
  ) {
    const { transport, host, port, username, options } = daemon.url;
    const isGateway = transport === 'ssh' && settings.hypervisor_gateway;
    this.#daemon = daemon;
    this.#gateway = isGateway ? { host, port, username, keyFile: options['keyfile'] } : undefined;
    this.#bases = bases;
  }

  async refs(signal: AbortSignal): Promise<DomainRef[]> {
    return (await this.#daemon.call('listDomains', [1, 0], signal)).list(readDomain);
  }

  async list(signal: AbortSignal): Promise<Vm[]> {
    const vms = await Promise.all((await this.refs(signal)).map((ref) => this.read(ref, signal)));
    return vms.filter((vm) => vm !== undefined).toSorted((a, b) => a.name.localeCompare(b.name));
  }

  async named(name: string, signal: AbortSignal): Promise<Vm | undefined> {
    const reply = await this.#daemon.call('domainByName', name, signal).catch(ignoring('noDomain'));
    return reply && this.read(readDomain(reply), signal);
  }

  /** It goes by the UUID alone. */
  async read([, uuid]: DomainRef, signal: AbortSignal): Promise<Vm | undefined> {
    const look = async (): Promise<Vm> => {
      const ref = readDomain(await this.#daemon.call('domainByUuid', uuid, signal));
      const [xml, state] = await Promise.all([
        this.xmlOf(ref, XML.current, signal),
        this.#daemon.call('domainState', [ref, 0], signal),
      ]);
      const domain = { ref, xml, state: state.number() };
      const isBase = (await this.#bases()).has(ref[0]);
      return toVm(domain, { ...(await this.#addresses(domain, signal)), gateway: this.#gateway, isBase });
    };
    return look().catch(ignoring('noDomain'));
  }

  async existing({ ref }: Pick<Domain, 'ref'>, signal: AbortSignal): Promise<Vm> {
    const vm = await this.read(ref, signal);
    if (!vm) throw new CloudError(`the domain ${ref[0]} no longer exists`);
    return vm;
  }

  async xmlOf(ref: DomainRef, flags: number, signal: AbortSignal): Promise<Element> {
    return parseXml((await this.#daemon.call('domainXml', [ref, flags], signal)).text());
  }

  /** After `virsh managedsave` it is shut off, but its next start goes on from the saved memory and devices. */
  async hasSavedState({ ref }: Domain, signal: AbortSignal): Promise<boolean> {
    return (await this.#daemon.call('hasSavedState', [ref, 0], signal)).number() === 1;
  }

  /** A running domain has two copies of its XML. If it stops in the meantime, the change is tried again. */
  changeMark(domain: Pick<Domain, 'ref'>, change: (vm: Vm) => StoredMark, signal: AbortSignal): Promise<Vm> {
    const write = async (): Promise<Vm> => {
      const vm = await this.existing(domain, signal);
      if (vm.unreadable !== undefined) throw new CloudError(vm.unreadable);
      const xml = xmlText(element('mark', {}, markText(change(vm))));
      const flags = AFFECT.atNextStart | (isOff(vm) ? 0 : AFFECT.running);
      await this.#daemon.call(
        'setMetadata',
        [vm.ref, METADATA_ELEMENT, [xml, 'cloudctl', NAMESPACE].map(present), flags],
        signal,
      );
      return this.existing(domain, signal);
    };
    return retry(write, {
      signal,
      limits: { faults: 2 },
      classify: (error) => (isError(error, 'wrongState') ? { kind: 'fault' } : undefined),
    });
  }

  /** The addresses of its own cards, from the first source that knows of any. An agent also reports those of containers. */
  async #addresses(
    domain: Domain,
    signal: AbortSignal,
  ): Promise<{ addresses: Address[]; unready: string | undefined }> {
    if (isOff(domain)) return { addresses: [], unready: 'it is shut off' };
    const { stored } = readMark(domain.xml, textAt(domain.xml, 'uuid') ?? '');
    const reasons: string[] = [];
    for (const source of SOURCES_OF[stored?.ipSource ?? 'any']) {
      if (source === 'agent' && !hasAgent(domain)) {
        reasons.push('no qemu-guest-agent runs in it');
        continue;
      }
      try {
        const reported = (
          await this.#daemon.call('addresses', [domain.ref, SOURCES[source], 0], signal)
        ).list(readCard);
        const addresses = cardsOf(domain.xml).flatMap((card) =>
          reported
            .flatMap(({ mac, ips }) => (mac === card.mac ? ips : []))
            .filter((ip) => ipaddr.isValid(ip) && ipaddr.parse(ip).range() !== 'linkLocal')
            .map((ip) => addressOf(ip, card)),
        );
        if (addresses.length > 0) return { addresses, unready: undefined };
        reasons.push(SILENT[source]);
      } catch (error) {
        if (!(error instanceof LibvirtError)) throw error;
        reasons.push(error.message);
      }
    }
    return { addresses: [], unready: reasons.join(', and ') };
  }
}
