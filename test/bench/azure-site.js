import { join } from 'node:path';
import { writeLoginKey } from '../../examples/sandbox/directory.js';
import { makeSite } from './site.js';

/** A site with the provider `az` on a simulator, and the profile `vm`: one NIC, no public address, no bootstrap. */
export async function makeAzureSite(work, sim, files = {}) {
  const az = {
    driver: 'azurearm',
    ...sim.account,
    ca_bundle: 'ca.pem',
    location: 'eastus',
    resource_group: 'sandbox',
  };
  await writeLoginKey(work);
  const vm = {
    provider: 'az',
    image: 'Canonical|ubuntu-24_04-lts|server|latest',
    size: 'Standard_B2s_v2',
    network: 'vnet',
    subnet: 'default',
    ssh_username: 'azureuser',
    ssh_publickeyfile: join(work, 'login_key.pub'),
    deploy: false,
  };
  return makeSite(work, { 'ca.pem': sim.ca, 'cloud.providers': { az }, 'cloud.profiles': { vm }, ...files });
}
