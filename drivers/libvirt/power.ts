import { CloudError, pollUntil, type Context } from 'cloudctl/driver';
import type { Hypervisor } from './hypervisor.ts';
import { disksOf, isOff, type Vm } from './machine.ts';
import { ignoring } from './rpc/daemon.ts';

const LOOK_SECONDS = 0.25;
/** A guest that is still booting does not notice the power button, so it is pressed again every so many looks. */
const LOOKS_PER_PRESS = 20;

/** The volumes that are overlays on the disks that it writes to. They are ruined if one of those changes or goes. */
export async function overlaysOn({ storage }: Hypervisor, vm: Vm, signal: AbortSignal): Promise<string[]> {
  const writable = disksOf(vm.xml).filter(({ isReadOnly }) => !isReadOnly);
  const own = await Promise.all(writable.map((disk) => storage.volumeOf(disk, signal)));
  const paths = new Set([...own, ...writable].flatMap((disk) => disk?.path ?? []));
  return (await storage.volumes(signal))
    .filter(({ backing = '' }) => paths.has(backing))
    .map(({ name }) => name);
}

export async function start(hypervisor: Hypervisor, listed: Vm, { signal }: Context): Promise<void> {
  const vm = await hypervisor.domains.existing(listed, signal);
  if (vm.power === 'running') return;
  if (vm.stored?.pending === 'disks')
    throw new CloudError('its disks are half made; run the command that creates it again');
  const overlays = isOff(vm) ? await overlaysOn(hypervisor, vm, signal) : [];
  if (overlays.length > 0)
    throw new CloudError(`its disks are the base of ${overlays.join(', ')}, which starting it would ruin`);
  await hypervisor.daemon.call(isOff(vm) ? 'start' : 'resume', vm.ref, signal);
}

export async function powerOff({ daemon }: Hypervisor, { ref }: Vm, signal: AbortSignal): Promise<void> {
  await daemon.call('powerOff', ref, signal).catch(ignoring('wrongState', 'noDomain'));
}

/** Asks the guest to shut down. Resolves to whether it did so in time. */
export async function shutDown(
  { daemon, domains }: Hypervisor,
  { ref }: Vm,
  seconds: number,
  signal: AbortSignal,
): Promise<boolean> {
  const look = async (looks: number): Promise<true | undefined> => {
    const vm = await domains.read(ref, signal);
    if (!vm || isOff(vm)) return true;
    if (looks % LOOKS_PER_PRESS === 1)
      await daemon.call('shutDown', ref, signal).catch(ignoring('wrongState'));
    return undefined;
  };
  return (await pollUntil(look, { signal, pause: () => LOOK_SECONDS }, { seconds })) ?? false;
}

/** As `shutDown`, but it throws, with this advice, if the guest stays on. */
export async function stop(
  hypervisor: Hypervisor,
  vm: Vm,
  seconds: number,
  advice: string,
  signal: AbortSignal,
): Promise<void> {
  if (!(await shutDown(hypervisor, vm, seconds, signal)))
    throw new CloudError(`it did not shut down in ${seconds} s (shutdown_timeout); ${advice}`);
}
