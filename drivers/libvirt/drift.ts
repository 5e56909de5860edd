// How a domain differs from what its settings would make today.
import { describeDrift, type Drift } from 'cloudctl/driver';
import { shownImage } from './create/image-file.ts';
import { XML } from './domains.ts';
import type { Hypervisor } from './hypervisor.ts';
import { baseOf, cardsOf, creationOf, hardwareOf, systemDiskOf, type Vm } from './machine.ts';
import type { Network, VmSettings } from './settings.ts';
import { bytesOf, sizeText, type Volume } from './storage.ts';
import { diskDrift, entriesOf } from './update/entries.ts';
import { all, type Element } from './xml.ts';

function differing(
  setting: string,
  configured: string | number | undefined,
  actual: string | number | undefined,
): Drift[] {
  if (configured === undefined || actual === undefined || configured === actual) return [];
  return [{ setting, configured: String(configured), actual: String(actual) }];
}

function sizeDrift(gigabytes: number | undefined, volume: Volume | undefined): Drift[] {
  return differing(
    'disk_size',
    gigabytes && sizeText(bytesOf(gigabytes)),
    volume && sizeText(volume.capacity),
  );
}

function sourceDrift(vm: Vm, settings: VmSettings): Drift[] {
  const created = creationOf(vm);
  if (settings.base_domain !== undefined)
    return differing('base_domain', settings.base_domain, baseOf(vm) ?? (created && 'unset'));
  return [
    ...differing('image', shownImage(settings.image ?? ''), created?.image ?? (baseOf(vm) && 'unset')),
    ...differing('image_checksum', settings.image_checksum, created?.checksum),
  ];
}

/** Cards beyond the configured ones may be somebody else's. */
function networkDrift({ xml }: Vm, wanted: readonly Network[] = []): Drift[] {
  const textOf = (cards: readonly Network[]): string =>
    wanted
      .map(({ mac }, index) => {
        const { network, bridge, mac: own } = cards[index] ?? { network: 'none' };
        return `${network ?? `bridge ${bridge}`}${mac && own ? ` (${own})` : ''}`;
      })
      .join(', ');
  return differing('networks', textOf(wanted), textOf(cardsOf(xml)));
}

/** `later` is the domain's XML for its next start, which can differ from what runs. */
export function hardwareDrift(vm: Vm, later: Element, settings: VmSettings): Drift[] {
  const driftIn = (xml: Element): Drift[] => {
    const { cpus, memory } = hardwareOf(xml);
    return [
      ...differing('num_cpus', settings.num_cpus, cpus),
      ...differing('memory', settings.memory && `${settings.memory} MB`, `${memory} MB`),
    ];
  };
  const now = driftIn(vm.xml);
  const onlyLater = driftIn(later).filter(({ setting }) => !now.some((one) => one.setting === setting));
  return [...now, ...onlyLater].map((drift): Drift => {
    const { setting, actual, configured } = drift;
    if (all(later, 'cpu/numa').length > 0)
      return { ...drift, text: `${describeDrift(drift)}, and its NUMA cells decide that` };
    if (now.includes(drift)) return { ...drift, fix: 'restart' };
    return {
      ...drift,
      text: `${setting} will be ${actual} from its next start, not ${configured}`,
      fix: 'update',
    };
  });
}

export async function driftOf(
  { storage, domains }: Hypervisor,
  vm: Vm,
  settings: VmSettings,
  signal: AbortSignal,
): Promise<Drift[]> {
  const first = systemDiskOf(vm.xml);
  const system =
    first && (settings.disk_size ?? settings.pool) ? await storage.volumeOf(first, signal) : undefined;
  const later = await domains.xmlOf(vm.ref, XML.atNextStart, signal);
  const needsNewVm = (drift: Drift[]): Drift[] => drift.map((one) => ({ ...one, fix: 'replace' }));
  return [
    ...needsNewVm(sourceDrift(vm, settings)),
    ...hardwareDrift(vm, later, settings),
    ...needsNewVm([
      ...sizeDrift(settings.disk_size, system),
      ...differing('pool', settings.pool, system?.pool),
      ...networkDrift(vm, settings.networks),
    ]),
    ...diskDrift(vm, await entriesOf(storage, vm, later, settings, signal)),
  ];
}
