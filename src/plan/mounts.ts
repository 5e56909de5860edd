// The mounts that a VM's settings ask for.
import type { VmSpec } from '../config/spec.ts';
import type { Drift } from '../driver/contract.ts';
import type { DiskEntry } from '../driver/mounts.ts';
import { SettingError } from '../support/errors.ts';
import { shortDigest } from '../support/fingerprint.ts';

function dataDisksOf({ provider: { driver }, driverSettings }: VmSpec): readonly DiskEntry[] {
  return driver.dataDisks?.(driverSettings) ?? [];
}

function staysOff({ provider: { driver }, driverSettings }: VmSpec): boolean {
  return driver.boot?.(driverSettings) === 'off';
}

function mountsOf(spec: VmSpec): DiskEntry[] {
  return staysOff(spec) ? [] : dataDisksOf(spec).filter(({ mount }) => mount !== undefined);
}

/** Whether a drift is of one of the lists that hold its mounted disks. */
export function isOfMountedDisks(spec: VmSpec, { setting }: Drift): boolean {
  return mountsOf(spec).some((entry) => setting.startsWith(entry.setting));
}

export function hasMounts(spec: VmSpec): boolean {
  return mountsOf(spec).length > 0;
}

/** For the VM's mark, so that a change shows as drift. How it is made is a stored format. */
export function mountDigest(spec: VmSpec): { mount: string } | undefined {
  const lines = mountsOf(spec).map(({ mount, mount_options: options = [] }) => `${mount} ${options.join()}`);
  if (lines.length === 0) return undefined;
  return { mount: shortDigest(lines.toSorted().join('\n')) };
}

export function mountProblems(spec: VmSpec): SettingError[] {
  return dataDisksOf(spec).flatMap(({ setting, mount, filesystem, mount_options: options }, index, all) => {
    const problem = (message: string): SettingError => new SettingError(setting, message);
    if (mount === undefined) {
      const field = filesystem === undefined ? options && 'mount_options' : 'filesystem';
      return field
        ? problem(`a disk in '${setting}' has '${field}' but no 'mount', so nothing would use it`)
        : [];
    }
    if (staysOff(spec)) return problem(`no disk can be mounted at ${mount}, because the VM is not started`);
    const isRepeated = all.findIndex((other) => other.mount === mount) < index;
    return isRepeated ? problem(`two disks are to be mounted at ${mount}`) : [];
  });
}
