// -Q of 1,000 and of 10,000 VMs on the Azure simulator, each with a NIC and a public address. The simulator runs in
// this process, so the CPU time and the memory are cloudctl's own. The wall time is set by Azure's limit on reads.
import { startSimulator } from '../../../examples/sandbox/azure/simulator.js';
import { makeAzureSite } from '../azure-site.js';
import { compareListings } from '../listing.js';
import { SIZES } from '../sizes.js';

const SHOWN = / running\n +private_ips:\n +- 127\S+\n +public_ips:\n +- 127/g;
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

export default async function ({ work }) {
  const fleets = [];
  try {
    for (const count of SIZES) {
      const sim = await startSimulator();
      // The simulator is slow to page through so many.
      const site = await makeAzureSite(work, sim, { cloud: { list_timeout: 900 } });
      fleets.push({ count, site, stop: sim.stop });
      for (let n = 0; n < count; n++) await addVm(sim, `node${n}`);
    }
    await compareListings('-Q on Azure, in pages of 50', fleets, SHOWN, 3);
  } finally {
    for (const { stop } of fleets) await stop();
  }
}
