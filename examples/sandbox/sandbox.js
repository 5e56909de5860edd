// The Azure simulator, an SSH host behind each of its VMs, and a configuration that uses them.
import { join, resolve } from 'node:path';
import { startSimulator } from './azure/simulator.js';
import { claimDirectory, writeConfiguration, writeLoginKey, writeResources } from './directory.js';
import { hasWholeLoopback, startFleet, startSharedHost } from './fleet.js';

/** Any hooks in `simulatorOptions` run after the sandbox's own. */
export async function startSandbox(directory, simulatorOptions = {}) {
  const dir = resolve(directory);
  claimDirectory(dir);
  const loginKey = await writeLoginKey(dir);
  const oneAddress = simulatorOptions.oneAddress ?? !(await hasWholeLoopback());
  const fleet = await (oneAddress ? startSharedHost : startFleet)(join(dir, 'hosts'), loginKey);
  const sim = await startSimulator({
    ...simulatorOptions,
    oneAddress,
    onChange: () => {
      writeResources(dir, sim.ids());
      simulatorOptions.onChange?.();
    },
    onBoot: async (vm, addresses) => {
      await fleet.boot(vm, addresses);
      await simulatorOptions.onBoot?.(vm, addresses);
    },
    onDelete: async (vm) => {
      await fleet.discard(vm);
      await simulatorOptions.onDelete?.(vm);
    },
  });
  writeConfiguration(dir, sim, fleet.port);
  writeResources(dir, sim.ids());
  const stop = async () => {
    await sim.stop();
    await fleet.stop();
  };
  return { sim, sshPort: fleet.port, stop };
}
