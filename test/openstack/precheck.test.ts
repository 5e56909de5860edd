import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { lifelike } from './lifelike.ts';
import { serverNamed, standIn } from './stand-in.ts';

const NOVA_LIMITS = /nova\S+limits/;
const NEUTRON_QUOTA = /quotas\/p1\/details/;

/** The steps of a map's plan, by name. */
async function planOf(site, nodes) {
  const { json } = await site.write({ 'site.map': { vm: nodes } }).call('-m site.map --plan');
  return Object.fromEntries(json.steps.map((step) => [step.name, step]));
}

async function reasonsOf(site, nodes) {
  return Object.values(await planOf(site, nodes)).map(({ reason }) => reason);
}

function limitTo(cloud, absolute) {
  cloud.on(NOVA_LIMITS, () => [200, { limits: { absolute } }]);
}

describe('the precheck', () => {
  test('tells all that is wrong with one VM, each at the name that it was set under', async () => {
    const { cloud, site } = await standIn();
    cloud.on(/os-keypairs/, () => [200, { keypairs: [{ keypair: { name: 'deploy' } }] }]);
    const map = 'vm:\n  - a:\n      size: huge\n      ssh_key_name: lost\n      extra: {image: other}\n';
    const { json } = await site.write({ 'site.map': map }).call('-m site.map -y');
    expect(json.a.Error.split('\n')).toEqual([
      expect.stringMatching(/site.map:5:\d+: there is no image 'other'/),
      expect.stringMatching(/site.map:3:\d+: there is no flavor 'huge'/),
      expect.stringMatching(/site.map:4:\d+: there is no key pair 'lost'; there is: deploy$/),
    ]);
  });

  test('asks as much for 40 VMs as for one, and the creates ask none of it again', async () => {
    const profile = {
      network: 'lan',
      ip_pool: 'public',
      key_name: 'Deploy',
      security_groups: 'web',
      availability_zone: 'z',
    };
    const { cloud, site } = await lifelike(profile);
    cloud.on(/os-keypairs/, () => [200, { keypairs: [{ keypair: { name: 'deploy' } }] }]);
    cloud.on(/security-groups/, () => [200, { security_groups: [{ id: 's', name: 'web' }] }]);
    cloud.on(/os-availability-zone/, () => [
      200,
      { availabilityZoneInfo: [{ zoneName: 'z', zoneState: { available: true } }] },
    ]);
    const lookups = async (count, flag) => {
      cloud.requests.length = 0;
      const { code } = await site.call([
        '-p',
        'vm',
        flag,
        ...Array.from({ length: count }, (_, index) => `w${index}`),
      ]);
      const lines = cloud.matching(/^GET (?!\S+(?:servers|ports|floatingips))/).map(({ line }) => line);
      return [code, lines.toSorted()];
    };
    const forOne = await lookups(1, '--plan');
    expect([forOne[0], await lookups(40, '--plan'), await lookups(40, '-P')]).toEqual([0, forOne, forOne]);
  });

  test.each([403, 404, 500])('finds no obstacle in what only it reads, and gets %i for', async (status) => {
    const profile = {
      key_name: 'k',
      security_groups: 'web',
      availability_zone: 'z',
      nics: [{ port: 'p' }, { 'net-id': 'n' }],
    };
    const { cloud, site } = await standIn({
      profile: { ...profile, boot_from_volume: true, volume_type: 'ssd' },
    });
    cloud.on(/keypairs|security-groups|zone|ports|networks|types|limits|quotas/, () => [status, {}]);
    const { code, stderr } = await site.call('-p vm a --plan -l info');
    expect([code, stderr.match(/not checked beforehand/g).length]).toEqual([0, 9]);
  });

  test('lets a create try an image that it may not read, but not while Glance is down', async () => {
    const { cloud, site } = await standIn();
    cloud.on(/images/, () => [403, {}]);
    expect(await reasonsOf(site, ['a'])).toEqual([undefined]);
    cloud.on(/images/, () => [503, {}]);
    expect(await reasonsOf(site, ['a'])).toEqual([expect.stringMatching(/cannot ask.*503/)]);
  });

  test('finds what only one server can have, if it is taken or named twice', async () => {
    const { cloud, site } = await lifelike();
    const [taken] = ['taken', 'free'].map(cloud.addVolume);
    cloud.addVolume('shared').multiattach = true;
    cloud.addIp();
    const old = serverNamed('old', { 'os-extended-volumes:volumes_attached': [{ id: taken.id }] });
    cloud.servers.push(old);
    cloud.on(/ports\?id=/, () => [
      200,
      { ports: [{ id: 'p', network_id: 'n', fixed_ips: [], device_id: 'x' }] },
    ]);
    const twice = (name, node) => ({ [`${name}1`]: node, [`${name}2`]: node });
    const clash = (what, name) =>
      Array(2).fill(expect.stringMatching(`only one VM can have ${what}.*${name}1, ${name}2$`));
    expect(
      await reasonsOf(site, {
        a: { volumes: 'taken' },
        b: { nics: [{ port: 'p' }] },
        ...twice('c', { boot_volume: 'free' }),
        ...twice('d', { ips: '127.0.1.1' }),
        ...twice('e', { instance_id: old.id }),
        ...twice('f', { nics: [{ 'net-name': 'lan', fixed_ip: '127.0.0.9' }] }),
        ...twice('g', { volumes: 'shared' }),
      }),
    ).toEqual([
      expect.stringContaining("volume 'taken' is attached to another server"),
      expect.stringContaining('port p is in use by x'),
      ...clash('volume', 'c'),
      ...clash('floating IP 127.0.1.1', 'd'),
      ...clash('server', 'e'),
      ...clash('address 127.0.0.9', 'f'),
      undefined,
      undefined,
    ]);
  });

  test('holds the image against the flavor or the volume', async () => {
    const { cloud, site } = await standIn();
    cloud.on(/images/, () => [
      200,
      { images: [{ id: 'i1', name: 'debian-12', min_ram: 1024, min_disk: 10 }] },
    ]);
    const flavors = [
      ['tiny', 512, 5],
      ['diskless', 1024, 0],
    ].map(([name, ram, disk]) => ({ id: name, name, ram, disk }));
    cloud.on(/flavors/, () => [200, { flavors }]);
    const nodes = {
      a: { size: 'tiny' },
      b: { size: 'diskless' },
      c: { size: 'diskless', boot_from_volume: true, volume_size: 9 },
    };
    expect(await reasonsOf(site, nodes)).toEqual([
      expect.stringMatching(/needs 10 GB of disk.*has 5\n.*needs 1024 MB of RAM.*has 512$/),
      undefined,
      expect.stringContaining('volume_size is 9'),
    ]);
  });

  test('does not count a server that a killed run left, nor one that is adopted', async () => {
    const { cloud, site, killed } = await lifelike();
    await killed('-m site.map -y', /^POST \S+metadata/);
    cloud.servers.push(serverNamed('old'));
    limitTo(cloud, { maxTotalInstances: 3, totalInstancesUsed: 2, maxTotalCores: -1 });
    const nodes = { a: {}, b: {}, c: { instance_id: cloud.servers[1].id } };
    expect(await reasonsOf(site, nodes)).toEqual([undefined, undefined, undefined]);
    const short = 'the quota of 3 instances has room for 1, and this run needs 2';
    expect(await reasonsOf(site, { ...nodes, d: {} })).toEqual([undefined, short, undefined, short]);
  });

  test.each([
    ['both reuse', {}, {}, undefined],
    [
      'one does not',
      { reuse_ips: false },
      {},
      expect.stringContaining('floating IPs has room for 0, and this run needs 1'),
    ],
    ['a third node names one', {}, { c: { ips: '127.0.1.1' } }, expect.stringContaining('needs 1')],
  ])('counts two spare addresses for two VMs when %s', async (_case, node, more, reason) => {
    const { cloud, site } = await lifelike();
    cloud.addIp();
    cloud.addIp();
    cloud.on(NEUTRON_QUOTA, () => [200, { quota: { floatingip: { limit: 2, used: 2 } } }]);
    const pool = { ip_pool: 'public' };
    expect((await planOf(site, { a: { ...pool, ...node }, b: pool, ...more })).a.reason).toEqual(reason);
  });
});

describe('drift', () => {
  const OLD = randomUUID();
  const NEW = randomUUID();
  const GONE = randomUUID();
  const images = [
    { id: OLD, name: 'debian-11' },
    { id: NEW, name: 'debian-12' },
  ];
  const from = (id) => ({ image: { id } });

  async function withServers(names, fields) {
    const { cloud, site } = await standIn();
    cloud.on(/images\?/, () => [200, { images }]);
    cloud.on(/flavors/, () => [
      200,
      {
        flavors: [
          { id: '1', name: 'm1.small' },
          { id: '2', name: 'm1.large' },
        ],
      },
    ]);
    cloud.servers.push(...names.map((name) => serverNamed(name, { ...from(NEW), ...fields })));
    return { cloud, site };
  }

  test.each([
    ['ids in place of names', {}, { size: 1, image: NEW.toUpperCase() }],
    ['a server on a volume', { image: '' }, {}],
    ['an image that is gone', from(GONE), {}],
    ['an image that has been renamed', {}, { image: 'bookworm' }],
    ['the id of a flavor that is gone', {}, { size: 'f7' }],
    ['an old Nova, which gives the id of the flavor', { flavor: { id: '1' } }, {}],
    ['a flavor that extra overrules', {}, { size: 'm1.large', extra: { flavorRef: '1' } }],
  ])('is not seen in %s', async (_case, fields, node) => {
    const { site } = await withServers(['a'], fields);
    const { action, drift } = (await planOf(site, { a: node })).a;
    expect([action, drift]).toEqual(['keep', undefined]);
  });

  test.each([
    [{}, { size: 2 }, { setting: 'size', configured: '2', actual: 'm1.small', fix: 'restart' }],
    [
      { flavor: { id: '2' } },
      { size: null, flavor: 'm1.small' },
      { setting: 'flavor', configured: 'm1.small', actual: 'm1.large', fix: 'restart' },
    ],
    [from(OLD), {}, { setting: 'image', configured: 'debian-12', actual: 'debian-11', fix: 'replace' }],
    [from(GONE), { image: NEW }, { setting: 'image', configured: NEW, actual: GONE, fix: 'replace' }],
  ])('case %# is reported', async (fields, node, drift) => {
    const { site } = await withServers(['a'], fields);
    expect((await planOf(site, { a: node })).a.drift).toEqual([drift]);
  });

  test('is not seen in an adopted server', async () => {
    const { cloud, site } = await withServers(['a'], { ...from(OLD), metadata: {} });
    const nodes = { a: { instance_id: cloud.servers[0].id } };
    await site.write({ 'site.map': { vm: nodes } }).call('-m site.map -y');
    const { action, drift } = (await planOf(site, nodes)).a;
    expect([action, drift]).toEqual(['keep', undefined]);
  });

  test('costs no request for each server', async () => {
    const requestsFor = async (count) => {
      const names = Array.from({ length: count }, (_, index) => `w${index}`);
      const { cloud, site } = await withServers(names, {
        ...from(OLD),
        flavor: { original_name: 'm1.large' },
      });
      expect((await planOf(site, names)).w0.drift).toHaveLength(2);
      return cloud.requests.length;
    };
    expect(await requestsFor(60)).toBe(await requestsFor(30));
  });
});
