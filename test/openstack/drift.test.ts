import { expect, test } from 'vitest';
import { lifelike } from './lifelike.ts';
import { hurry } from './stand-in.ts';

hurry();

const BLANK = { source_type: 'blank', destination_type: 'volume', volume_size: 2 };
const RICH = {
  network: ['lan', 'wan'],
  ip_pool: 'public',
  security_groups: ['web', 'ssh'],
  tags: ['blue'],
  meta: { role: 'hunter2-role' },
  volumes: ['data'],
  boot_from_volume: true,
  volume_size: 20,
  terminate_volume: true,
  block_device_mapping_v2: [BLANK],
};

/** The server `a`, made from this node. `planWith` plans with some of its settings changed. */
async function made(node) {
  const { cloud, site } = await lifelike();
  for (const name of ['data', 'logs']) cloud.addVolume(name);
  const call = (change, words) =>
    site.write({ 'site.map': { vm: { a: { ...node, ...change } } } }).call(`-m site.map ${words}`);
  expect((await call({}, '-y')).code).toBe(0);
  const planWith = (change) => call(change, '--plan --detailed-exitcode');
  const driftWith = async (change) =>
    (await planWith(change)).json.steps[0].drift?.map(({ setting }) => setting) ?? [];
  return { cloud, site, server: cloud.servers[0], planWith, driftWith };
}

test('a changed setting is drift under its own name, and makes the exit code 2', async () => {
  const { planWith, driftWith } = await made(RICH);
  const changes = {
    network: ['lan', 'other'],
    ip_pool: 'other',
    security_groups: ['web', 'ssh', 'default'],
    tags: ['green'],
    volumes: ['logs'],
    volume_size: 30,
    terminate_volume: false,
    block_device_mapping_v2: [BLANK, BLANK],
    ssh_key_name: 'deploy',
    availability_zone: 'north',
  };
  expect((await driftWith(changes)).toSorted()).toEqual(Object.keys(changes).toSorted());
  expect([(await planWith({})).code, (await planWith({ volume_size: 30 })).code]).toEqual([0, 2]);
});

test('so is an item that was taken out of the settings, or a floating IP that they no longer ask for', async () => {
  const { driftWith } = await made(RICH);
  const fewer = { network: 'lan', security_groups: 'web', tags: [], meta: {}, volumes: [], ip_pool: null };
  expect(await driftWith(fewer)).toEqual([
    'volumes',
    'network',
    'security_groups',
    'auto_ip',
    'meta.role',
    'tags',
  ]);
});

test('so are the way that it boots, a fixed address, a given floating IP, and what extra sets', async () => {
  const { driftWith } = await made({ nics: [{ 'net-id': 'lan', 'v4-fixed-ip': '127.0.0.9' }] });
  const nics = [{ 'net-id': 'lan', 'v4-fixed-ip': '127.0.0.10' }];
  expect(await driftWith({ boot_from_volume: true, nics, extra: { ips: '127.0.2.1' } })).toEqual([
    'boot_from_volume',
    'nics',
    'extra.ips',
  ]);
});

test('auto_ip has drifted only where a router of the project leads out of its subnet', async () => {
  const { cloud, driftWith } = await made({ network: 'lan' });
  const routers = [{ id: 'r', external_gateway_info: { network_id: 'public' } }];
  cloud.on(/^GET \S+routers/, () => [200, { routers }]);
  expect(await driftWith({ auto_ip: true })).toEqual([]);
  cloud.ports.push({ ...cloud.ports[0], id: 'inner', device_id: 'r' });
  expect(await driftWith({ auto_ip: true })).toEqual(['auto_ip']);
});

test('the values of metadata are not shown', async () => {
  const { planWith } = await made(RICH);
  const { stdout, stderr } = await planWith({ meta: { role: 'hunter2-other' } });
  expect([stdout, stdout + stderr]).toEqual([
    expect.stringContaining('meta.role'),
    expect.not.stringContaining('hunter2'),
  ]);
});

test('what others add or rename is no drift, nor is metadata that the create waited for', async () => {
  const { cloud, server, driftWith } = await made({ ...RICH, meta: { ready: 'no' } });
  server.tags.push('audited');
  Object.assign(server.metadata, { owner: 'policy', ready: 'yes' });
  server['os-extended-volumes:volumes_attached'].push({ id: cloud.volumes[1].id });
  cloud.volumes[0].name = 'renamed';
  cloud.ports[0].security_groups.push('default');
  cloud.ports.push({ ...cloud.ports[0], id: 'added', network_id: 'other' });
  expect(await driftWith({ wait_for_metadata: { ready: 'yes' } })).toEqual([]);
});

test('a server of salt-cloud, which ignored tags, lacks only those', async () => {
  const { server, driftWith } = await made(RICH);
  Object.assign(server, { tags: [], metadata: RICH.meta });
  expect(await driftWith({})).toEqual(['tags']);
});

test('each collection is listed once for all servers, and one that may not be read hides no other drift', async () => {
  const { cloud, site } = await lifelike({ ...RICH, volumes: [] });
  const call = (node, words) =>
    site.write({ 'site.map': { vm: { a: node, b: node, c: node } } }).call(`-m site.map ${words}`);
  await call({}, '-P -y');
  cloud.on(/^GET \S+volumes\/detail/, () => [403, {}]);
  cloud.requests.length = 0;
  const { json, stderr } = await call({ security_groups: 'default' }, '--plan');
  expect([
    json.steps.map(({ drift }) => drift.length),
    stderr.match(/cannot list the volumes/g).length,
  ]).toEqual([[1, 1, 1], 1]);
  expect(
    [/volumes/, /ports\?project/, /networks/, /security-groups/].map((line) => cloud.matching(line).length),
  ).toEqual([1, 1, 1, 1]);
});

test('the plan and the prompt of a destroy say which disks go and which stay, and the destroy does that', async () => {
  const { cloud, site } = await made({
    volumes: 'data',
    block_device_mapping_v2: [{ ...BLANK, delete_on_termination: true }],
  });
  const disks = {
    destroyed: ['the local system disk', `volume ${cloud.servers[0].id}-blank-vol (2 GB)`],
    kept: ['volume data (1 GB)'],
  };
  expect((await site.call('-d a --plan')).json.steps[0].disks).toEqual(disks);
  const { stderr } = await site.call('-d a', { stdin: 'y\n' });
  expect([stderr, cloud.volumes.map(({ name }) => name)]).toEqual([
    expect.stringContaining('disks that stay: volume data (1 GB)'),
    ['data', 'logs'],
  ]);
});
