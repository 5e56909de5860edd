import { CloudError } from 'cloudctl/driver';
import type { Entity } from '../inventory/tree.ts';
import type { CardSettings, Devices, Section } from '../settings/devices.ts';
import type { Struct, Typed } from '../soap/request.ts';
import type { Value } from '../soap/value.ts';
import { editedCard, newCard } from './cards.ts';
import {
  BUSES,
  Controllers,
  deviceHeader,
  DISK_BUSES,
  editedScsi,
  labelOf,
  scsiTypeDiffers,
  slotOf,
  type DeviceHeader,
  type Slot,
} from './controllers.ts';
import { diskFile, editedCd, editedDisk, newCd, newDisk } from './drives.ts';

const SECTIONS = ['network', 'scsi', 'ide', 'disk', 'cd'] as const;

const TYPES: Readonly<Record<Section, RegExp>> = {
  network: /^Virtual(?:E1000|PCNet32|Vmxnet|SriovEthernet)/,
  scsi: BUSES.scsi.types,
  ide: BUSES.ide.types,
  disk: /^VirtualDisk$/,
  cd: /^VirtualCdrom$/,
};

export interface DeviceRequest {
  readonly vmName: string;
  readonly wanted: Devices;
  /** The source's devices. An empty VM has none. */
  readonly existing: readonly Value[];
  readonly linked: boolean;
  /** What the settings name, by the label of the device. */
  readonly backings: ReadonlyMap<string, Typed>;
  readonly datastores: ReadonlyMap<string, Entity>;
  /** The entries whose disks exist, and are attached later. They only get their places. */
  readonly kept: ReadonlySet<string>;
  /** Is told of a setting that cannot apply to the source's devices. */
  readonly warn: (message: string) => void;
  /** Is told of a setting that does not fit the source. After that, the changes are incomplete. */
  readonly refuse: (message: string) => void;
}

export interface DeviceChanges {
  readonly changes: readonly Struct[];
  /** The position of each disk that the VM will have, by its label in the source or the settings. */
  readonly disks: Readonly<Record<string, string>>;
}

/** One of the cards that the VM will have, configured or not. */
export interface Card {
  readonly settings: Partial<CardSettings>;
  readonly startsConnected: boolean;
}

export function sectionOf({ type = '' }: Value): Section | undefined {
  return SECTIONS.find((section) => TYPES[section].test(type));
}

function settingsOf<T>(section: Readonly<Record<string, T>>, label: string): T | undefined {
  return Object.hasOwn(section, label) ? section[label] : undefined;
}

function orRefuse<T>(
  { refuse }: DeviceRequest,
  section: Section,
  label: string,
  work: () => T,
): T | undefined {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof CloudError)) throw error;
    refuse(`devices.${section}.${label}: ${error.message}`);
    return undefined;
  }
}

/** A label that the source lacks adds a device, so one that differs only in case or spaces is reported as a typo. */
function checkLabels({ wanted, existing, refuse }: DeviceRequest): void {
  const loosely = (label: string): string => label.toLowerCase().replace(/\s+/g, '');
  for (const section of SECTIONS) {
    for (const label of Object.keys(wanted[section])) {
      const device =
        existing.find((one) => labelOf(one) === label) ??
        existing.find((one) => loosely(labelOf(one)) === loosely(label));
      if (!device || (labelOf(device) === label && sectionOf(device) === section)) continue;
      const problem =
        labelOf(device) === label
          ? `it is a ${device.type} in the source`
          : `the source spells it '${labelOf(device)}'`;
      refuse(`devices.${section}.${label}: ${problem}`);
    }
  }
}

function ignoring(section: Section, label: string, setting: string, reason: string): string {
  return `devices.${section}.${label}: '${setting}' is ignored, because ${reason}`;
}

function warnOfIgnored({ wanted, warn }: DeviceRequest): void {
  for (const section of ['network', 'scsi', 'disk', 'cd'] as const)
    for (const [label, { ignored }] of Object.entries<Devices[typeof section][string]>(wanted[section]))
      for (const [setting, reason] of Object.entries(ignored))
        if (reason) warn(ignoring(section, label, setting, reason));
}

function editOf(
  { wanted, backings, linked, warn }: DeviceRequest,
  section: Section,
  device: Value,
): Typed | undefined {
  const label = labelOf(device);
  const ignore = (setting: string): void =>
    warn(ignoring(section, label, setting, 'the source has this device already'));
  const card = settingsOf(wanted.network, label);
  const scsi = settingsOf(wanted.scsi, label);
  const disk = settingsOf(wanted.disk, label);
  const cd = settingsOf(wanted.cd, label);
  for (const setting of ['thin_provision', 'eagerly_scrub', 'datastore', 'controller'] as const)
    if (disk?.[setting]) ignore(setting);
  if (scsi && scsiTypeDiffers(device, scsi)) ignore('type');
  if (cd?.controller !== undefined) ignore('controller');
  if (card) return editedCard(device, card, backings.get(label));
  if (scsi) return editedScsi(device, scsi);
  return disk ? editedDisk(device, disk, linked) : cd && editedCd(device, cd);
}

/** `Hard disk 2` comes before `Hard disk 10`. */
function newIn<T>(section: Readonly<Record<string, T>>, existing: readonly Value[]): [string, T][] {
  const sortable = (label: string): string => label.replace(/\d+/g, (digits) => digits.padStart(10, '0'));
  return Object.entries(section)
    .filter(([label]) => !existing.some((device) => labelOf(device) === label))
    .toSorted(([a], [b]) => (sortable(a) < sortable(b) ? -1 : 1));
}

/** `slots` is given the place of each new disk. */
function additions(request: DeviceRequest, controllers: Controllers, slots: Map<string, Slot>): Struct[] {
  const { vmName, wanted, existing, backings, datastores, warn } = request;
  const changes: Struct[] = [];
  const add = (section: Section, label: string, make: (header: DeviceHeader) => Typed): void => {
    const header = deviceHeader(changes.length, label);
    const device = orRefuse(request, section, label, () => make(header));
    changes.push({ operation: 'add', fileOperation: section === 'disk' ? 'create' : undefined, device });
  };
  for (const [label, card] of newIn(wanted.network, existing))
    // A network that was not found has been reported.
    if (card.name === undefined || backings.has(label))
      add('network', label, (header) => newCard(header, card, backings.get(label)));
  for (const [label, scsi] of newIn(wanted.scsi, existing))
    add('scsi', label, (header) => controllers.addScsi(header, scsi));
  for (const [label] of newIn(wanted.ide, existing))
    add('ide', label, (header) => controllers.addIde(header));
  const cds = newIn(wanted.cd, existing);
  if (cds.length > 0 && existing.length === 0 && !controllers.has('ide'))
    add('ide', 'IDE 0', (header) => controllers.addIde(header));
  for (const [label, disk] of newIn(wanted.disk, existing)) {
    // salt-cloud puts such a disk on the first controller, and profiles rely on that.
    const isMissing = disk.controller !== undefined && !controllers.hasLabel(disk.controller);
    if (isMissing) warn(ignoring('disk', label, 'controller', `the VM has no '${disk.controller}'`));
    const controller = isMissing ? undefined : disk.controller;
    const slot = orRefuse(request, 'disk', label, () => controllers.take(DISK_BUSES, controller));
    if (!slot) continue;
    slots.set(label, slot);
    const file = diskFile(vmName, label, datastores.get(label));
    if (!request.kept.has(label)) add('disk', label, (header) => newDisk(header, slot, file, disk));
  }
  for (const [label, cd] of cds)
    add('cd', label, (header) => newCd(header, controllers.take(['ide', 'sata'], cd.controller), cd));
  return changes;
}

/** Edits what the source has, in its order, and adds the rest. */
export function deviceChanges(request: DeviceRequest): DeviceChanges {
  checkLabels(request);
  warnOfIgnored(request);
  const edits = request.existing.flatMap((device) => {
    const section = sectionOf(device);
    const changed =
      section && orRefuse(request, section, labelOf(device), () => editOf(request, section, device));
    return changed ? { operation: 'edit', device: changed } : [];
  });
  const controllers = new Controllers(request.existing);
  const kept = request.existing.filter((device) => sectionOf(device) === 'disk');
  const slots = new Map(kept.map((disk) => [labelOf(disk), slotOf(disk)]));
  const changes = [...edits, ...additions(request, controllers, slots)];
  const positions = [...slots].flatMap(([label, slot]) => {
    const position = controllers.positionOf(slot);
    return position ? [[label, position] as const] : [];
  });
  return { changes, disks: Object.fromEntries(positions) };
}

/** The cards that the VM will have, in the guest's order. */
export function cardsOf(wanted: Devices, existing: readonly Value[]): Card[] {
  const kept = existing
    .filter((device) => sectionOf(device) === 'network')
    .map((device) => ({
      settings: settingsOf(wanted.network, labelOf(device)) ?? {},
      startsConnected: device.at('connectable.startConnected')?.flag ?? true,
    }));
  const added = newIn(wanted.network, existing).map(([, settings]) => ({ settings, startsConnected: true }));
  return [...kept, ...added];
}
