// What all the work on one provider shares.
import { Memo, type Provider } from 'cloudctl/driver';
import { Domains, XML } from './domains.ts';
import { disksOf } from './machine.ts';
import { Daemon, ignoring, type DomainRef } from './rpc/daemon.ts';
import { parseUrl } from './rpc/url.ts';
import type { ProviderSettings } from './settings.ts';
import { Storage, type Volume } from './storage.ts';
import { all, parseXml, textAt } from './xml.ts';

export interface Capabilities {
  readonly hasKvm: boolean;
  /** In MB. */
  readonly memory: number;
  /** By the type of machine, such as `pc`. */
  readonly mostCpus: ReadonlyMap<string | undefined, number>;
}

/** A domain that has a volume as one of its disks. */
export interface User {
  readonly ref: DomainRef;
  readonly name: string;
  readonly canWrite: boolean;
}

export function capabilitiesIn(text: string): Capabilities {
  const xml = parseXml(text);
  const own = all(xml, 'guest/arch').filter((arch) => textAt(arch, '@name') === textAt(xml, 'host/cpu/arch'));
  const cells = all(xml, 'host/topology/cells/cell').map((cell) => Number(textAt(cell, 'memory')) / 1024);
  const machines = own.flatMap((arch) => all(arch, 'machine'));
  return {
    mostCpus: new Map(machines.map((one) => [textAt(one, ''), Number(textAt(one, '@maxCpus') ?? Infinity)])),
    hasKvm: own.flatMap((arch) => all(arch, 'domain')).some((domain) => textAt(domain, '@type') === 'kvm'),
    memory: cells.length === 0 ? Infinity : Math.floor(cells.reduce((sum, size) => sum + size)),
  };
}

export class Hypervisor {
  readonly provider: Provider<ProviderSettings>;
  readonly daemon: Daemon;
  readonly domains: Domains;
  readonly storage: Storage;
  readonly #memo = new Memo<'capabilities', Capabilities>();

  /** `basesOfNodes` has the `base_domain` of each node of the run's map. */
  constructor(provider: Provider<ProviderSettings>, basesOfNodes: ReadonlySet<unknown>) {
    let profiles: ReturnType<typeof provider.profileSettings> | undefined;
    const bases = async (): Promise<Set<unknown>> => {
      const ofProfiles = (await (profiles ??= provider.profileSettings())).map(
        (settings) => settings['base_domain'],
      );
      return new Set([...ofProfiles, ...basesOfNodes]);
    };
    this.provider = provider;
    this.daemon = new Daemon(parseUrl(provider.settings.url), provider);
    this.domains = new Domains(this.daemon, provider, bases);
    this.storage = new Storage(this.daemon);
  }

  capabilities(signal: AbortSignal): Promise<Capabilities> {
    return this.#memo.get('capabilities', async () =>
      capabilitiesIn((await this.daemon.call('capabilities', [], signal)).text()),
    );
  }

  /** Gives a function that says which domains have a volume, now or from their next start on. */
  async usersOfVolumes(signal: AbortSignal): Promise<(volume: Volume) => User[]> {
    const read = (await this.domains.refs(signal)).map(async (ref) => {
      const copies = [XML.current, XML.atNextStart].map((flags) => this.domains.xmlOf(ref, flags, signal));
      const found = await Promise.all(copies).catch(ignoring('noDomain'));
      return { ref, disks: found?.flatMap(disksOf) ?? [] };
    });
    const domains = await Promise.all(read);
    return ({ path, pool, name }) =>
      domains.flatMap(({ ref, disks }) => {
        const uses = disks.filter(
          (disk) => disk.path === path || (disk.volume?.pool === pool && disk.volume.name === name),
        );
        return uses.length === 0
          ? []
          : { ref, name: ref[0], canWrite: uses.some(({ isReadOnly }) => !isReadOnly) };
      });
  }
}
