// -Q of 1,000 and of 10,000 VMs on the Azure simulator, each with a NIC and a public address. The simulator runs in
// this process, so the CPU time and the memory are cloudctl's own. The wall time is set by Azure's limit on reads.
import { startSimulator } from '../../../examples/sandbox/azure/simulator.js';
import { makeAzureSite } from '../azure-site.js';
import { CLOUDCTL, compare, measure, target } from '../measure.js';

const location = 'eastus';

async function addVm(sim, name) {
  const put = (type, suffix, body) =>
    sim.call('PUT', `/resourceGroups/sandbox/providers/${type}/${name}${suffix}`, { location, ...body });
  const ip = await put('Microsoft.Network/publicIPAddresses', '-iface0-ip', {
    sku: { name: 'Standard' },
    properties: { publicIPAllocationMethod: 'Static' },
  });
  const subnet = { id: ip.id.replace(/publicIPAddresses\/.*/, 'virtualNetworks/vnet/subnets/default') };
  const nic = await put('Microsoft.Network/networkInterfaces', '-iface0', {
    properties: {
      ipConfigurations: [{ name: ip.name, properties: { subnet, publicIPAddress: { id: ip.id } } }],
    },
  });
  await put('Microsoft.Compute/virtualMachines', '', {
    tags: { 'cloudctl-format': '1', 'cloudctl-vm': `sandbox/${name}`, 'cloudctl-profile': 'vm' },
    properties: {
      hardwareProfile: { vmSize: 'Standard_B2s_v2' },
      storageProfile: {
        imageReference: {
          publisher: 'Canonical',
          offer: 'ubuntu-24_04-lts',
          sku: 'server',
          version: 'latest',
        },
        osDisk: { createOption: 'FromImage' },
      },
      osProfile: { computerName: name, adminUsername: 'azureuser', adminPassword: 'Not-a-secret1' },
      networkProfile: { networkInterfaces: [{ id: nic.id }] },
    },
  });
}

async function entrant(work, sim, size) {
  for (let n = 0; n < size; n++) await addVm(sim, `node${n}`);
  // The simulator is slow to page through so many, on a busy machine.
  const site = await makeAzureSite(work, sim, { cloud: { list_timeout: 900 } });
  const run = async () => {
    const sample = await measure([...CLOUDCTL, '-c', site, '-Q'], { home: site });
    const shown = sample.stdout.match(
      / running\n +private_ips:\n +- 127\S+\n +public_ips:\n +- 127/g,
    )?.length;
    if (shown !== size) throw new Error(`${shown} of ${size} VMs were shown whole`);
    return sample;
  };
  return { name: `${size.toLocaleString('en')} VMs`, runs: 3, run };
}

export default async function ({ work }) {
  const sims = [await startSimulator(), await startSimulator()];
  try {
    const entrants = [await entrant(work, sims[0], 1000), await entrant(work, sims[1], 10_000)];
    const [small, large] = Object.values(await compare('-Q on Azure, in pages of 50', entrants));
    target('s of CPU for 10,000 VMs', large.cpu, { atMost: 3 });
    target('MB for 10,000 VMs', large.megabytes, { atMost: 300 });
    target('times the CPU for 1,000', large.cpu / small.cpu, { atMost: 12 });
  } finally {
    for (const sim of sims) await sim.stop();
  }
}
