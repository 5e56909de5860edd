// The XML that defines a new domain.
import { posix } from 'node:path';
import { disksOf, type Disk } from '../machine.ts';
import { markElement, marksIn, type StoredMark } from '../marks.ts';
import { DEFAULTS, type Network, type VmSettings } from '../settings.ts';
import { all, element, parseXml, removeAll, replace, textAt, xmlText, type Element } from '../xml.ts';

export interface NewDisk {
  readonly path: string;
  readonly format: string;
  /** The target of the base's disk that it replaces. Without one, it is added. */
  readonly replaces?: string | undefined;
  readonly serial?: string | undefined;
  readonly isReadOnly?: boolean;
}

export interface NewDomain {
  readonly name: string;
  readonly settings: VmSettings;
  readonly mark: StoredMark;
  readonly disks: readonly NewDisk[];
  /** Without these, a clone has the cards of its base. */
  readonly networks: readonly Network[] | undefined;
}

/** Some cloud images do not boot without a serial port, and others not without a screen. */
const DEVICES = `<serial type='pty'/>
  <channel type='unix'><target type='virtio' name='org.qemu.guest_agent.0'/></channel>
  <video><model type='vga'/></video>
  <rng model='virtio'><backend model='random'>/dev/urandom</backend></rng>
  <controller type='usb' model='none'/>`;

/** What a domain from an image starts as. Recent distributions need more of a CPU than QEMU's default has. */
export function blankDomain(hasKvm: boolean): Element {
  return parseXml(`<domain type='${hasKvm ? 'kvm' : 'qemu'}'>
    <memory unit='MiB'>${DEFAULTS.memory}</memory>
    <vcpu>${DEFAULTS.cpus}</vcpu>
    <os><type>hvm</type><boot dev='hd'/></os>
    <features><acpi/><apic/></features>
    <cpu mode='${hasKvm ? 'host-passthrough' : 'maximum'}'/>
    <devices>${DEVICES}</devices>
  </domain>`);
}

/** Takes out of a base's XML all that only one domain can have. libvirt chooses most of it anew. */
export function asClone(domain: Element, name: string): Element {
  const base = textAt(domain, 'name') ?? '';
  replace(domain, element('description', {}, `Cloned from ${base}`));
  removeAll(domain, 'title', 'devices/interface/mac', 'devices/interface/target');
  for (const mark of marksIn(domain)) mark.parentNode?.removeChild(mark);
  for (const id of all(domain, 'genid')) id.textContent = '';
  for (const entry of all(domain, 'sysinfo/system/entry'))
    if (textAt(entry, '@name') === 'uuid') entry.parentNode?.removeChild(entry);
  for (const channel of all(domain, 'devices/channel'))
    if (textAt(channel, '@type') === 'unix') removeAll(channel, 'source');
  for (const screen of all(domain, 'devices/graphics').filter((one) => one.hasAttribute('port'))) {
    for (const port of ['port', 'tlsPort', 'websocket']) screen.removeAttribute(port);
    screen.setAttribute('autoport', 'yes');
  }
  const consoles = [...all(domain, 'devices/serial'), ...all(domain, 'devices/console')];
  for (const port of consoles.filter((one) => ['pty', 'file', 'unix'].includes(textAt(one, '@type') ?? '')))
    for (const [tag, attribute] of [
      ['log', 'file'],
      ['source', 'path'],
    ] as const)
      for (const file of all(port, tag).filter((one) => one.hasAttribute(attribute))) {
        const { dir, base: old } = posix.parse(file.getAttribute(attribute) ?? '');
        file.setAttribute(
          attribute,
          posix.join(dir, old.includes(base) ? old.replace(base, name) : `${name}-${old}`),
        );
      }
  // The clone's UEFI variables start as a copy of the base's, which say what to boot.
  for (const os of all(domain, 'os')) {
    const variables = textAt(os, 'nvram')?.trim();
    if (variables) replace(os, element('nvram', { template: variables, format: textAt(os, 'nvram@format') }));
  }
  return domain;
}

/** The first name for a virtio disk that none of these has. */
export function freeTarget(present: readonly Disk[]): string | undefined {
  const targets = Array.from('abcdefghijklmnopqrstuvwxyz', (letter) => `vd${letter}`);
  return targets.find((target) => !present.some((disk) => disk.target === target));
}

export function diskXml({ path, format, serial, isReadOnly }: NewDisk, dev: string | undefined): Element {
  return element(
    'disk',
    { type: 'file', device: 'disk' },
    element('driver', { name: 'qemu', type: format, discard: isReadOnly ? undefined : 'unmap' }),
    element('source', { file: path }),
    element('target', { dev, bus: 'virtio' }),
    serial === undefined ? undefined : element('serial', {}, serial),
    isReadOnly ? element('readonly') : undefined,
  );
}

function placeDisk(domain: Element, devices: Element, disk: NewDisk): void {
  const present = disksOf(domain);
  const replaced = present.find(({ target }) => target === disk.replaces)?.xml;
  if (!replaced) return void devices.appendChild(diskXml(disk, freeTarget(present)));
  replaced.setAttribute('type', 'file');
  removeAll(replaced, 'backingStore');
  replace(replaced, element('source', { file: disk.path }));
}

function cardXml({ network, bridge, mac }: Network): Element {
  return element(
    'interface',
    { type: network === undefined ? 'bridge' : 'network' },
    element('source', { network, bridge }),
    element('mac', { address: mac }),
    element('model', { type: 'virtio' }),
    element('rom', { enabled: 'no' }),
  );
}

/** It changes only what is given. */
export function setHardware(
  domain: Element,
  { memory, num_cpus: cpus }: Partial<Pick<VmSettings, 'memory' | 'num_cpus'>>,
): void {
  if (memory !== undefined) {
    removeAll(domain, 'currentMemory');
    replace(domain, element('memory', { unit: 'MiB' }, String(memory)));
  }
  if (cpus !== undefined) {
    removeAll(domain, 'vcpus', 'cpu/topology');
    replace(domain, element('vcpu', {}, String(cpus)));
  }
}

/** Fills in a blank domain or a clone. */
export function domainXml(domain: Element, { name, settings, mark, disks, networks }: NewDomain): string {
  const [devices = element('devices')] = all(domain, 'devices');
  const metadata = element('metadata', {}, ...all(domain, 'metadata/*'), markElement(mark));
  replace(domain, element('name', {}, name), element('uuid', {}, mark.domain), metadata);
  setHardware(domain, settings);
  for (const disk of disks) placeDisk(domain, devices, disk);
  if (networks) replace(devices, ...networks.map(cardXml));
  return xmlText(domain);
}
