// `--plan` of a Jinja map of 1,000 and of 10,000 nodes: before any exists, and once all do.
import { generateKeyPairSync } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startSimulator } from '../../../examples/sandbox/azure/simulator.js';
import { writeLoginKey } from '../../../examples/sandbox/directory.js';
import { CLOUDCTL, measure } from '../measure.js';
import { makeSite } from '../site.js';
import { compareSizes, SIZES } from '../sizes.js';

const IMAGE = { publisher: 'Canonical', offer: 'ubuntu-24_04-lts', sku: 'server', version: 'latest' };
const VM_SIZE = 'Standard_B2s_v2';

/** Each node has an address and grains of its own, and four in five require the first of their five. */
const mapOf = (count, addressSetting) => `{% set roles = ['db', 'web', 'web', 'cache', 'worker'] %}
box:
{% for n in range(${count}) %}
  - node{{ '%05d' % n }}:
      ${addressSetting}: 127.1.{{ 1 + n // 250 }}.{{ 1 + n % 250 }}
      grains:
        role: {{ roles[n % 5] }}
        rack: r{{ n // 40 }}
        tags: [managed, {{ loop.cycle('blue', 'green') }}]
  {% if n % 5 %}
      requires: [node{{ '%05d' % (n - n % 5) }}]
  {% endif %}
{% endfor %}
`;

const nodesOf = (count) =>
  Array.from({ length: count }, (_, n) => ({
    name: `node${String(n).padStart(5, '0')}`,
    address: `127.1.${1 + Math.floor(n / 250)}.${1 + (n % 250)}`,
  }));

function siteOf(work, provider, profile, map) {
  const login = { key_filename: join(work, 'login_key'), ssh_username: 'operator1' };
  const minion = { master: 'salt.example.test', grains: { stage: 'prod' } };
  return makeSite(work, {
    'cloud.providers': { main: provider },
    'cloud.profiles': {
      box: { provider: 'main', script: join(work, 'trivial'), minion, ...login, ...profile },
    },
    'site.map': map,
  });
}

function saltify(work, count) {
  const site = siteOf(work, { driver: 'saltify' }, {}, mapOf(count, 'ssh_host'));
  const populate = async () => {
    const [records, keys] = [join(site, 'cachedir/saltify'), join(site, 'pki_dir/minions')];
    for (const directory of [records, keys]) mkdirSync(directory, { recursive: true });
    const { publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const pem = publicKey.export({ type: 'spki', format: 'pem' });
    const common = { version: 1, provider: 'main', profile: 'box', enrolled: new Date(), facts: {} };
    for (const { name, address } of nodesOf(count)) {
      const record = { ...common, name, minion_id: name, host: address, addresses: [address] };
      writeFileSync(join(records, `${name}.json`), JSON.stringify(record));
      writeFileSync(join(keys, name), pem);
    }
  };
  return { count, site, populate };
}

async function azurearm(work, count) {
  // Azure's own pages hold about this many.
  const sim = await startSimulator({ pageSize: 1000 });
  const ca_bundle = join(work, `ca-${count}.pem`);
  writeFileSync(ca_bundle, sim.ca);
  const site = siteOf(
    work,
    { driver: 'azurearm', ...sim.account, ca_bundle, location: 'eastus', resource_group: 'sandbox' },
    { image: Object.values(IMAGE).join('|'), size: VM_SIZE, network: 'vnet', subnet: 'default' },
    mapOf(count, 'private_ip_address'),
  );
  const group = `/subscriptions/${sim.subscriptionId}/resourceGroups/sandbox/providers`;
  const put = (path, properties) => sim.call('PUT', `${group}/${path}`, { location: 'eastus', properties });
  const subnet = { id: `${group}/Microsoft.Network/virtualNetworks/vnet/subnets/default` };
  const populate = async () => {
    for (const { name, address } of nodesOf(count)) {
      const properties = { subnet, privateIPAllocationMethod: 'Static', privateIPAddress: address };
      const { id } = await put(`Microsoft.Network/networkInterfaces/${name}-iface0`, {
        ipConfigurations: [{ name: 'ip', properties }],
      });
      await put(`Microsoft.Compute/virtualMachines/${name}`, {
        hardwareProfile: { vmSize: VM_SIZE },
        storageProfile: { imageReference: IMAGE, osDisk: { createOption: 'FromImage' } },
        osProfile: { computerName: name, adminUsername: 'operator1', adminPassword: 'Seeded-pass1' },
        networkProfile: { networkInterfaces: [{ id }] },
      });
    }
  };
  return { count, site, populate, stop: sim.stop };
}

async function plans(title, fleets, action) {
  const run = async ({ count, site }) => {
    const sample = await measure([...CLOUDCTL, '-c', site, '-m', 'site.map', '--plan'], { home: site });
    if (!sample.stdout.includes(` ${count} to ${action}`))
      throw new Error(`the plan ended in ${sample.stdout.slice(-500)}`);
    return sample;
  };
  await compareSizes(`--plan, ${title}`, fleets, run);
}

export default async function ({ work }) {
  await writeLoginKey(work);
  writeFileSync(join(work, 'trivial'), '#!/bin/sh\ntrue\n');
  for (const driver of [saltify, azurearm]) {
    const fleets = [];
    try {
      for (const count of SIZES) fleets.push(await driver(work, count));
      await plans(`${driver.name}, when no VM exists`, fleets, 'create');
      for (const { populate } of fleets) await populate();
      await plans(`${driver.name}, when all exist`, fleets, 'keep');
    } finally {
      for (const { stop } of fleets) await stop?.();
    }
  }
}
