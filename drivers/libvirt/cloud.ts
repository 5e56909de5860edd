// The part of the driver that talks to libvirt. It is loaded by the first call that needs it.
import {
  CloudError,
  type Context,
  type Data,
  type LoadedCloud,
  type MachineContext,
  type Mark,
  type Provider,
} from 'cloudctl/driver';
import { Creator } from './create/create.ts';
import { attachedDisks, isDataVolume } from './create/data-disks.ts';
import { isUnfinishedUpload } from './create/images.ts';
import { precheck } from './create/precheck.ts';
import { destroy, disksAtDestroy, fatesAtDestroy } from './destroy.ts';
import { driftOf } from './drift.ts';
import { Hypervisor } from './hypervisor.ts';
import type { Vm } from './machine.ts';
import type { StoredMark } from './marks.ts';
import { powerOff, start, stop } from './power.ts';
import { DEFAULTS, type ProviderSettings, type VmSettings } from './settings.ts';
import { sizeText } from './storage.ts';
import { precheckUpdates } from './update/precheck.ts';
import { update } from './update/update.ts';

export interface Extras {
  start(vm: Vm, context: Context): Promise<void>;
  stop(vm: Vm, isForced: boolean, context: MachineContext<VmSettings>): Promise<void>;
  images(context: Context): Promise<Data>;
}

/** A domain that cloudctl did not make gets a mark that lists no disks. */
function withMark({ id, stored }: Vm, mark: Mark): StoredMark {
  return { domain: id, disks: [], ...stored, mark, pending: undefined };
}

/** The volumes that could be a profile's `image`. */
async function listImages(hypervisor: Hypervisor, signal: AbortSignal): Promise<Data> {
  const [volumes, usersOf] = await Promise.all([
    hypervisor.storage.volumes(signal),
    hypervisor.usersOfVolumes(signal),
  ]);
  const images = volumes
    .filter((volume) => ['qcow2', 'raw'].includes(volume.format) && usersOf(volume).length === 0)
    .filter((volume) => !isDataVolume(volume.name) && !isUnfinishedUpload(volume))
    .toSorted((a, b) => a.name.localeCompare(b.name));
  return new Map(
    images.map(({ name, pool, path, format, capacity }) => [
      name,
      { name, pool, path, format, size: sizeText(capacity) },
    ]),
  );
}

export function cloudOf(
  provider: Provider<ProviderSettings>,
  basesOfNodes: ReadonlySet<unknown>,
): LoadedCloud<VmSettings, Vm> & Extras {
  const hypervisor = new Hypervisor(provider, basesOfNodes);
  const { daemon, domains } = hypervisor;
  const creator = new Creator(hypervisor);
  return {
    list: ({ signal }) => domains.list(signal),
    find: async (name, { signal }) => [(await domains.named(name, signal)) ?? []].flat(),
    read: ({ ref }, { signal }) => domains.read(ref, signal),
    precheck: (vms, context) => precheck(hypervisor, vms, context),
    drift: (vm, settings, { signal }) => driftOf(hypervisor, vm, settings, signal),
    create: (vm, context) => creator.create(vm, context),
    resume: (listed, vm, context) => creator.resume(listed, vm, context),
    precheckUpdates: (updates, { signal }) => precheckUpdates(hypervisor, updates, signal),
    update: (listed, vm, context) => update(hypervisor, listed, vm, context),
    async mark(listed, mark, { signal }) {
      // A domain whose destroy is going to be refused must not stay marked for it.
      if (mark.destroying) await fatesAtDestroy(hypervisor, listed, { settings: {}, fromMap: false }, signal);
      return domains.changeMark(listed, (vm) => withMark(vm, mark), signal);
    },
    async finish(listed, key, { signal }) {
      const finished = (vm: Vm): StoredMark => {
        if (!vm.mark) throw new CloudError('its mark has been removed');
        return withMark(vm, {
          ...vm.mark,
          unfinished: false,
          remaining: undefined,
          keys: key === undefined ? undefined : [key],
        });
      };
      await domains.changeMark(listed, finished, signal);
    },
    attachedDisks: async (vm, settings, { signal }) =>
      attachedDisks(await domains.existing(vm, signal), settings),
    disks: (vm, settings, { fromMap, isReplaced, signal }) =>
      disksAtDestroy(hypervisor, vm, { settings, fromMap, isReplaced }, signal),
    async destroy(vm, context) {
      if (context.isReplaced)
        await creator.fetchImage(context.settings, { ...context, onProgress: () => undefined });
      return destroy(hypervisor, vm, context);
    },
    close: ({ signal }) => daemon.close(signal),
    start: (vm, context) => start(hypervisor, vm, context),
    async stop(vm, isForced, { settings: { shutdown_timeout: seconds = DEFAULTS.shutdownSeconds }, signal }) {
      if (isForced) return powerOff(hypervisor, vm, signal);
      await stop(hypervisor, vm, seconds, 'force=True cuts its power', signal);
    },
    images: ({ signal }) => listImages(hypervisor, signal),
  };
}
