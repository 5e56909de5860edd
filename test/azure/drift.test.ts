import { expect, test } from 'vitest';
import { driftText } from '../../src/driver/kit/drift.ts';
import { azure, withoutPacing } from './bench.ts';

withoutPacing();

/** Each node's drift, in the words of the plan. */
async function planOf(site, nodes) {
  const { code, json, stderr } = await site
    .write({ 'site.map': { vm: nodes } })
    .call('-m site.map --plan --detailed-exitcode');
  const texts = ({ drift = [] }) => drift.map((one) => driftText(one).replace('drift: ', ''));
  return { code, stderr, drift: Object.fromEntries(json.steps.map((step) => [step.name, texts(step)])) };
}

const MADE = {
  size: 'Standard_D8s_v5',
  zone: 1,
  os_disk_size_gb: 64,
  os_disk_type: 'Premium_LRS',
  volumes: [{ size: 10, type: 'Standard_LRS' }, { name: 'Logs', lun: 5, caching: 'None' }, {}],
  tags: { Env: 'prod', empty: '' },
  allocate_public_ip: true,
  allow_ssh_from: ['192.0.2.0/24', '198.51.100.7'],
  private_ip_address: '127.1.0.9',
  accelerated_networking: true,
  load_balancer_backend_address_pools: { lb: 'web' },
  additional_interfaces: [{ subnet: 'second', security_group: 'web-only' }],
};

test('each setting that has changed since the create is named', async () => {
  const { site } = await azure({}, { files: { 'site.map': { vm: { a: MADE } } } });
  expect((await site.call('-m site.map -y')).code).toBe(0);
  const ranges = '192.0.2.0/24, 198.51.100.7';
  const cases = [
    [{ allow_ssh_from: ['198.51.100.7/32', '192.0.2.0/24'], tags: { env: 'prod' }, subnet: 'DEFAULT' }],
    [
      {
        zone: 2,
        os_disk_size_gb: 128,
        os_disk_type: 'Standard_LRS',
        volumes: [{ size: 20, type: 'Premium_LRS' }, { name: 'logs', lun: 6, caching: 'ReadOnly' }, 'new'],
        tags: { Env: 'Prod', owner: 'me' },
        subnet: 'open',
        private_ip_address: '127.3.0.9',
        allocate_public_ip: false,
        load_balancer_backend_address_pools: { lb: 'api' },
        additional_interfaces: [{ subnet: 'default', security_group: 'allow-ssh' }, { subnet: 'second' }],
        allow_ssh_from: '203.0.113.0/24',
      },
      'zone is 1, not 2, and its data disks or its public address cannot move',
      'os_disk_size_gb is 64, not 128',
      'os_disk_type is Premium_LRS, not Standard_LRS',
      'a-datadisk0 in volumes has size 10 GB, not 20 GB',
      'a-datadisk0 in volumes has type Standard_LRS, not Premium_LRS, and a disk keeps its type',
      'Logs in volumes has lun 5, not 6, and an update never detaches a disk',
      'Logs in volumes has caching None, not ReadOnly, and an update never detaches a disk',
      'the VM lacks new, which is in volumes',
      'the VM still has a-datadisk2, which is no longer in volumes, and a disk is never removed',
      'tags.Env is prod, not Prod',
      'tags.owner is unset, not me',
      'subnet is default, not open',
      'private_ip_address is 127.1.0.9, not 127.3.0.9',
      'allocate_public_ip is True, not False',
      'load_balancer_backend_address_pools is lb/web, not lb/api',
      'a-iface1 in additional_interfaces has subnet second, not default',
      'a-iface1 in additional_interfaces has security_group web-only, not allow-ssh',
      'the VM lacks a-iface2, which is in additional_interfaces',
      `allow_ssh_from is ${ranges}, not 203.0.113.0/24`,
    ],
    [
      {
        network: 'hub',
        network_resource_group: 'shared-net',
        additional_interfaces: [],
        allow_ssh_from: undefined,
      },
      'network_resource_group is sandbox, not shared-net',
      'network is vnet, not hub',
      'the VM still has a-iface1, which is no longer in additional_interfaces',
      `allow_ssh_from is ${ranges}, not none`,
    ],
    [{ allow_ssh_from: undefined, security_group: 'allow-ssh' }, 'security_group is a-nsg, not allow-ssh'],
  ];
  for (const [changes, ...drift] of cases)
    expect(await planOf(site, { a: { ...MADE, ...changes } })).toMatchObject({
      code: drift.length > 0 ? 2 : 0,
      drift: { a: drift },
    });
});

test('what others add, and what salt-cloud ignored, is no drift', async () => {
  const old = {
    tags: { env: 'prod' },
    zone: 1,
    os_disk_type: 'Standard_LRS',
    accelerated_networking: true,
    allow_ssh_from: '192.0.2.0/24',
    additional_interfaces: [{ subnet: 'second' }],
  };
  const nodes = { a: { volumes: [{ attach: 'spare' }] } };
  const { site, sim, seed, id } = await azure({}, { files: { 'site.map': { vm: nodes } } });
  await Promise.all([seed.vm('old'), seed.disk('spare'), seed.ip('theirs')]);
  await site.call('-m site.map -y');
  const vm = sim.get(id('vm', 'a'));
  vm.tags.policy = 'x';
  vm.properties.storageProfile.dataDisks.push({ name: 'scratch', lun: 9, createOption: 'Empty' });
  const nic = sim.get(id('nic', 'a-iface0')).properties;
  nic.networkSecurityGroup = { id: id('nsg', 'web-only') };
  nic.ipConfigurations[0].properties.publicIPAddress = { id: id('ip', 'theirs') };
  expect((await site.call('-y -a adopt old -p vm')).code).toBe(0);
  expect(await planOf(site, { ...nodes, old })).toMatchObject({ code: 0, drift: { a: [], old: [] } });
});

test('one list of security groups serves all VMs, and a refusal of it hides no other drift', async () => {
  const files = { 'site.map': 'vm: [a, b, c]' };
  const { site, sim, arm } = await azure({ allow_ssh_from: '192.0.2.0/24' }, { files });
  await site.call('-m site.map -P -y');
  sim.inject({ path: /networkSecurityGroups$/, failure: 'AuthorizationFailed', times: 9 });
  const before = arm().length;
  const { drift, stderr } = await planOf(site, { a: { subnet: 'open' }, b: {}, c: {} });
  expect([drift, stderr.match(/cannot compare allow_ssh_from/g).length]).toEqual([
    { a: ['subnet is default, not open'], b: [], c: [] },
    1,
  ]);
  expect(
    arm()
      .slice(before)
      .filter(({ path }) => path.includes('SecurityGroups')),
  ).toHaveLength(1);
});

test.each([[[]], [['a']]])('a deallocated VM is stopped, with %j missing from the lists', async (hidden) => {
  const { site, sim } = await azure({ os_disk_size_gb: 64 });
  await site.call('-p vm a');
  await site.call('-y -a stop a');
  sim.hideFromLists(...hidden);
  expect(await planOf(site, ['a'])).toMatchObject({
    code: 2,
    drift: { a: ['power is stopped, not running'] },
  });
  expect((await site.call('-m site.map -y')).json).toEqual({
    a: { Message: 'Already exists, and is stopped.' },
  });
});
