// The device changes that add and grow a VM's disks.
import type { Context } from 'cloudctl/driver';
import type { Lookups } from '../create/lookups.ts';
import type { PlannedFile } from '../create/planned-files.ts';
import type { DriftedDisk } from '../drift/disks.ts';
import { datastoreOf, surroundingsOf, type CurrentVm } from '../inventory/current.ts';
import { VMX_PATH } from '../inventory/fields.ts';
import { encodeName } from '../inventory/names.ts';
import { keptFor } from '../kept/attach.ts';
import { disksWaitingFor } from '../kept/handover.ts';
import type { VmSettings } from '../settings/vm.ts';
import type { Struct } from '../soap/request.ts';
import { Controllers, deviceHeader, DISK_BUSES } from '../specs/controllers.ts';
import { diskFile, editedDisk, existingDisk, kilobytes, newDisk } from '../specs/drives.ts';

export interface DiskChanges {
  readonly deviceChange: Struct[];
  /** By label, of every entry whose disk is known. */
  readonly positions: Map<string, string>;
  /** The room that the changes take. */
  readonly files: PlannedFile[];
}

function addEdits({ deviceChange, positions, files }: DiskChanges, disks: readonly DriftedDisk[]): void {
  for (const { label, entry, disk, drift } of disks) {
    if (!disk) continue;
    positions.set(label, disk.position);
    const corrects = (field: string): boolean =>
      drift.some(({ setting, fix }) => fix && setting === `devices.disk.${label}.${field}`);
    if (!corrects('size') && !corrects('mode')) continue;
    const size = corrects('size') ? entry.size : undefined;
    const device = editedDisk(
      disk.device,
      { ...entry, size, mode: corrects('mode') ? entry.mode : undefined, ignored: {} },
      false,
    );
    deviceChange.push({ operation: 'edit', device });
    const on = disk.device.at('backing.datastore')?.ref;
    const thick = disk.device.at('backing.thinProvisioned')?.flag === false;
    if (on && size)
      files.push({ on, bytes: 1024 * (kilobytes(size) - disk.kilobytes), thick, setting: 'devices' });
  }
}

export async function diskChanges(
  lookups: Lookups,
  current: CurrentVm,
  { disks, settings }: { disks: readonly DriftedDisk[]; settings: VmSettings },
  context: Context,
): Promise<DiskChanges> {
  const { signal } = context;
  const changes: DiskChanges = { deviceChange: [], positions: new Map(), files: [] };
  const { deviceChange, positions, files } = changes;
  addEdits(changes, disks);
  const missing = disks.filter(({ disk, drift }) => !disk && drift.some(({ fix }) => fix));
  if (missing.length === 0) return changes;
  const scope = await surroundingsOf(lookups.vsphere, current, signal);
  const waiting = await disksWaitingFor(lookups.vsphere, current, context);
  const home = datastoreOf(current.hardware.get(VMX_PATH)?.text ?? '', scope.datastores);
  const controllers = new Controllers(current.devices);
  for (const { label, entry } of missing) {
    const { controller = '', datastore, size = 0 } = entry;
    const scsi = controllers.hasLabel(controller) ? undefined : settings.devices?.scsi[controller];
    if (scsi)
      deviceChange.push({
        operation: 'add',
        device: controllers.addScsi(deviceHeader(deviceChange.length, controller), scsi),
      });
    const slot = controllers.take(DISK_BUSES, controllers.hasLabel(controller) ? controller : undefined);
    positions.set(label, controllers.positionOf(slot) ?? '');
    const header = deviceHeader(deviceChange.length, label);
    const kept = keptFor(label, entry, waiting);
    if (kept) {
      deviceChange.push({ operation: 'add', device: existingDisk(header, slot, kept, entry.mode) });
      continue;
    }
    const store =
      datastore === undefined
        ? undefined
        : await lookups.datastoreIn(await lookups.storage(datastore, scope, signal), signal);
    const device = newDisk(header, slot, diskFile(encodeName(current.vm.name), label, store), entry);
    deviceChange.push({ operation: 'add', fileOperation: 'create', device });
    const on = (store ?? home)?.ref;
    if (on)
      files.push({ on, bytes: 1024 * kilobytes(size), thick: !entry.thin_provision, setting: 'devices' });
  }
  return changes;
}
