// A -P map of 1,000 VMs on the Azure simulator, with its request limits on. Each VM has one NIC, no public address
// and no bootstrap. The simulator runs in this process, and cloudctl in its own. It takes five minutes.
import { ARM, COMPUTE, COMPUTE_REFILL_SECONDS, NETWORK } from '../../../examples/sandbox/azure/limits.js';
import { startSimulator } from '../../../examples/sandbox/azure/simulator.js';
import { makeAzureSite } from '../azure-site.js';
import { CLOUDCTL, compare, measure, target } from '../measure.js';

const VMS = 1000;
const POOL_SIZE = 64;
const OPERATION_SECONDS = 1;

const compute = (policy) => [COMPUTE[policy][0], COMPUTE[policy][0] / COMPUTE_REFILL_SECONDS];

/**
 * The seconds that no client can beat, from the simulator's limits alone.
 *
 * A VM needs one write for its NIC, which is made at once, and one for itself. `updates` are further writes to the
 * VM. Each write to the VM is an operation, and takes at least one read to learn how it ended. No look before
 * a write is counted, nor a listing, nor the read of the result.
 *
 * A bucket lets n requests through in (n - capacity) / rate seconds. The pool works through the VMs in rounds,
 * each as long as one VM's operations. The slowest of all these is the bound.
 */
function bound(updates) {
  const operations = 1 + updates;
  const demands = [
    [ARM.writes, 1 + operations],
    [ARM.reads, operations],
    [NETWORK.writes, 1],
    [compute('PutVM'), 1],
    [compute('UpdateVM'), updates],
    [compute('GetOperation'), operations],
  ];
  return Math.max(
    Math.ceil(VMS / POOL_SIZE) * operations * OPERATION_SECONDS,
    ...demands.map(([[capacity, rate], each]) => (VMS * each - capacity) / rate),
  );
}

async function build(work, sim) {
  const names = Array.from({ length: VMS }, (_, n) => `node${n}`);
  const site = await makeAzureSite(work, sim, { cloud: { pool_size: POOL_SIZE }, 'site.map': { vm: names } });
  const sample = await measure([...CLOUDCTL, '-c', site, '-m', 'site.map', '-P', '-y'], { home: site });
  const complete = sim
    .ids()
    .filter((id) => id.includes('/virtualMachines/'))
    .map(sim.get)
    .filter(
      ({ tags, properties }) => properties.provisioningState === 'Succeeded' && !tags['cloudctl-creating'],
    );
  if (complete.length !== VMS) throw new Error(`only ${complete.length} VMs were made`);
  return sample;
}

export default async function ({ work }) {
  const sim = await startSimulator({ limits: true, operationSeconds: OPERATION_SECONDS });
  try {
    const { cloudctl } = await compare("A map of 1,000 Azure VMs, within Azure's limits", [
      { name: 'cloudctl', runs: 1, run: () => build(work, sim) },
    ]);
    const requests = sim.requests.filter(({ path }) => path.startsWith('/subscriptions'));
    const reads = requests.filter(({ method }) => method === 'GET').length;
    const throttled = requests.filter(({ status }) => status === 429).length;
    console.log(
      `\n- ${reads} reads and ${requests.length - reads} writes, of which ${throttled} were throttled`,
    );
    // A create that can be taken up after a kill needs one update, to record on the VM that it came to an end.
    const [marked, unmarked] = [bound(1), bound(0)];
    target(`times the ${marked} s that the limits allow`, cloudctl.seconds / marked, { atMost: 1.2 });
    console.log(
      `- ${(cloudctl.seconds / unmarked).toFixed(2)} times the ${unmarked} s that they allow a client which cannot tell a half-made VM from a whole one`,
    );
    target('MiB', cloudctl.megabytes, { atMost: 300 });
  } finally {
    await sim.stop();
  }
}
