import { CloudError } from 'cloudctl/driver';
import type { ScsiSettings } from '../settings/devices.ts';
import { edited, typed, type Typed } from '../soap/request.ts';
import type { Value } from '../soap/value.ts';

/** The types of each kind of controller, and how many devices one holds. */
export const BUSES = {
  scsi: { types: /^(?:ParaVirtualSCSI|VirtualLsiLogic|VirtualBusLogic)/, units: 16 },
  nvme: { types: /^VirtualNVME/, units: 15 },
  sata: { types: /^Virtual(?:AHCI|SATA)/, units: 30 },
  ide: { types: /^VirtualIDE/, units: 2 },
};

export type Bus = keyof typeof BUSES;

/** In the order in which a new disk tries them. */
export const DISK_BUSES: readonly Bus[] = ['scsi', 'nvme', 'sata', 'ide'];

const MOST_SCSI_BUSES = 4;
/** A SCSI controller is itself a unit of its bus. */
const SCSI_OWN_UNIT = 7;

const SCSI_TYPES = {
  lsilogic: 'VirtualLsiLogicController',
  lsilogic_sas: 'VirtualLsiLogicSASController',
  paravirtual: 'ParaVirtualSCSIController',
};

interface Controller {
  readonly key: number;
  readonly label: string;
  readonly bus: Bus;
  readonly busNumber: number;
  readonly taken: Set<number>;
}

/** The fields that place a device, in the schema's order. */
export type Slot = { readonly controllerKey: number; readonly unitNumber: number };

/** What every added device begins with. The negative key is a placeholder until vSphere gives the real one. */
export type DeviceHeader = {
  readonly key: number;
  readonly deviceInfo: { readonly label: string; readonly summary: string };
};

/** `index` tells it from the other devices of the same request. */
export function deviceHeader(index: number, label: string): DeviceHeader {
  return { key: -100 - index, deviceInfo: { label, summary: label } };
}

export function labelOf(device: Value): string {
  return device.at('deviceInfo.label')?.text ?? '';
}

function lowestFree(taken: ReadonlySet<number>): number {
  let number = 0;
  while (taken.has(number)) number++;
  return number;
}

export function busOf({ type = '' }: Value): Bus | undefined {
  return DISK_BUSES.find((bus) => BUSES[bus].types.test(type));
}

export function slotOf(device: Value): Slot {
  return {
    controllerKey: device.at('controllerKey')?.number ?? 0,
    unitNumber: device.at('unitNumber')?.number ?? 0,
  };
}

export function editedScsi(device: Value, { bus_sharing: sharing }: ScsiSettings): Typed | undefined {
  const sharedBus = `${sharing}Sharing`;
  return sharing === undefined || sharedBus === device.at('sharedBus')?.text
    ? undefined
    : edited(device, { sharedBus });
}

export function scsiTypeDiffers(device: Value, { type }: ScsiSettings): boolean {
  return type !== undefined && SCSI_TYPES[type] !== device.type;
}

/** The controllers that a VM will have, and which of their units are taken. */
export class Controllers {
  readonly #all: Controller[];

  constructor(devices: readonly Value[]) {
    this.#all = devices.flatMap((device) => {
      const bus = busOf(device);
      const key = device.at('key')?.number;
      if (bus === undefined || key === undefined) return [];
      const units = devices
        .filter((other) => other.at('controllerKey')?.number === key)
        .map((other) => other.at('unitNumber')?.number ?? 0);
      const own = bus === 'scsi' ? [device.at('scsiCtlrUnitNumber')?.number ?? SCSI_OWN_UNIT] : [];
      return {
        key,
        label: labelOf(device),
        bus,
        busNumber: device.at('busNumber')?.number ?? 0,
        taken: new Set([...units, ...own]),
      };
    });
  }

  has(bus: Bus): boolean {
    return this.#all.some((controller) => controller.bus === bus);
  }

  hasLabel(label: string): boolean {
    return this.#all.some((controller) => controller.label === label);
  }

  /** Such as `scsi0:1`. A device keeps this in a clone, whereas its label and its controller's key may change. */
  positionOf({ controllerKey, unitNumber }: Slot): string | undefined {
    const controller = this.#all.find(({ key }) => key === controllerKey);
    return controller && `${controller.bus}${controller.busNumber}:${unitNumber}`;
  }

  slotAt(position: string): Slot {
    const [name, unit] = position.split(':');
    const controller = this.#all.find(({ bus, busNumber }) => `${bus}${busNumber}` === name);
    if (!controller) throw new CloudError(`the VM has no controller for a disk at ${position}`);
    return { controllerKey: controller.key, unitNumber: Number(unit) };
  }

  /** The bus that a new disk would go to, if it asked for this controller. */
  nextBusFor(label: string | undefined): Bus | undefined {
    const hasRoom = (bus: Bus): boolean =>
      this.#all.some((one) => one.bus === bus && lowestFree(one.taken) < BUSES[bus].units);
    return this.#all.find((one) => one.label === label)?.bus ?? DISK_BUSES.find(hasRoom);
  }

  addScsi(header: DeviceHeader, { type, bus_sharing: sharing = 'no' }: ScsiSettings): Typed {
    if (type === undefined)
      throw new CloudError(`it is new, so it needs a type: ${Object.keys(SCSI_TYPES).join(', ')}`);
    const busNumber = this.#add(header, 'scsi', [SCSI_OWN_UNIT]);
    if (busNumber >= MOST_SCSI_BUSES)
      throw new CloudError(`a VM has at most ${MOST_SCSI_BUSES} SCSI controllers`);
    return typed(SCSI_TYPES[type], { ...header, busNumber, sharedBus: `${sharing}Sharing` });
  }

  addIde(header: DeviceHeader): Typed {
    return typed('VirtualIDEController', { ...header, busNumber: this.#add(header, 'ide', []) });
  }

  /** A free unit: on the controller of that label, or else on the first with room, trying the buses in order. */
  take(buses: readonly Bus[], label: string | undefined): Slot {
    const suitable = buses.flatMap((bus) => this.#all.filter((controller) => controller.bus === bus));
    const allowed = suitable.filter((controller) => label === undefined || controller.label === label);
    const chosen = allowed.find(({ bus, taken }) => lowestFree(taken) < BUSES[bus].units);
    if (chosen) {
      const unitNumber = lowestFree(chosen.taken);
      chosen.taken.add(unitNumber);
      return { controllerKey: chosen.key, unitNumber };
    }
    if (label === undefined)
      throw new CloudError(`no controller has room for it; add one under devices.${buses[0]}`);
    if (allowed.length > 0) throw new CloudError(`the controller '${label}' is full`);
    throw new CloudError(
      `there is no controller '${label}' that can hold it; there is ${suitable.map((one) => one.label).join(', ') || 'none'}`,
    );
  }

  #add({ key, deviceInfo: { label } }: DeviceHeader, bus: Bus, taken: readonly number[]): number {
    const busNumber = lowestFree(
      new Set(this.#all.filter((other) => other.bus === bus).map((other) => other.busNumber)),
    );
    this.#all.push({ key, label, bus, busNumber, taken: new Set(taken) });
    return busNumber;
  }
}
