// The kept disks that a new VM is to get.
import { CloudError } from 'cloudctl/driver';
import { datastoreOf } from '../inventory/current.ts';
import { diskEntriesOf } from '../inventory/vm-disks.ts';
import { keptFor } from '../kept/attach.ts';
import type { KeptDisk } from '../marks.ts';
import { labelOf } from '../specs/controllers.ts';
import type { References, ResolveContext } from './references.ts';

/** `coming` are the disks that will be kept once the VM's predecessor is destroyed. */
export async function keptDisksFor(
  { lookups, vm, signal, warn, source, placement }: ResolveContext & References,
  coming: readonly KeptDisk[] | undefined,
): Promise<KeptDisk[]> {
  const { name, settings } = vm;
  const entries = diskEntriesOf(settings);
  const isInSource = (label: string): boolean =>
    source?.devices.some((one) => labelOf(one) === label) ?? false;
  if (!placement?.cluster || (!coming && entries.every(([label]) => isInSource(label)))) return [];
  const datastores = await lookups.datastoresOf(placement.cluster, signal);
  const found = await lookups.vsphere.kept.waitingFor(name, datastores, {
    signal,
    log: (_, text) => warn(text),
  });
  const all = [...found, ...(coming ?? []).filter(({ file }) => !found.some((one) => one.file === file))];
  const whyNot = ({ label, file }: KeptDisk): string | undefined => {
    if (isInSource(label)) return 'the source has a disk of that label';
    if (settings.template) return 'a template takes no kept disk';
    return datastoreOf(file, datastores) ? undefined : 'the cluster cannot reach that datastore';
  };
  return entries.flatMap(([label, entry]) => {
    const kept = keptFor(label, entry, all);
    const reason = kept && whyNot(kept);
    if (reason)
      throw new CloudError(`devices.disk.${label}: its data is kept as ${kept.file}, but ${reason}`);
    return kept ? { label, file: kept.file, kilobytes: kept.kilobytes } : [];
  });
}
