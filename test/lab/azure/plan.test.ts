import { describe, expect, test } from 'vitest';
import { azure, UBUNTU, withoutPacing } from '../../azure/bench.ts';

withoutPacing();

/** A map with a node to a line, so that a reason's line number says whose setting it blames. */
function mapOf(nodes) {
  return `vm:\n${Object.entries(nodes)
    .map(([name, settings]) => `  ${name}: ${JSON.stringify(settings)}\n`)
    .join('')}`;
}

/** Each node's reasons, with the setting that they point at in place of a line and column. */
function reasonsIn({ steps }, map) {
  const lines = map.split('\n');
  const settingAt = (_place, line, column) => {
    const keys = lines[line - 1].slice(0, column).match(/(?<=")\w+(?=":)/g);
    return `${keys.at(-1)}: `;
  };
  return Object.fromEntries(
    steps.map(({ name, reason }) => [
      name,
      reason
        ?.replaceAll(/^\S+site\.map:(\d+):(\d+): /gm, settingAt)
        .replaceAll(/^\S+:\d+:\d+: /gm, '')
        .split('\n') ?? [],
    ]),
  );
}

async function planned({ site }, nodes, how = 'call') {
  const map = mapOf(nodes);
  const run = await site.write({ 'site.map': map })[how]('-m site.map --plan');
  return { ...run, reasons: reasonsIn(run.json, map) };
}

const A2 = { size: 'Standard_A2_v2', image: 'my-centos-base' };

describe('obstacles', () => {
  test('all are reported in one pass, each at its setting, and nothing is written', async () => {
    const bench = await azure();
    const { id } = bench;
    const pool = id('Microsoft.Network/loadBalancers', 'lb/backendAddressPools/absent');
    const version = id('Microsoft.Compute/galleries', 'gallery/images/base/versions');
    const set = { id: id('Microsoft.Compute/diskEncryptionSets', 'absent') };
    const cases = {
      sound: [
        { size: 'standard_e2s_V5', zone: 1, image: `${version}/1.0.0`, private_ip_address: '127.1.0.9' },
      ],
      unzoned: [{ size: 'Standard_E2s_v5' }],
      three: [
        { image: 'absent', subnet: 'absent', size: 'Huge' },
        "image: there is no image 'absent'",
        "subnet: network 'vnet' has no subnet 'absent'",
        'size: eastus has no size Huge',
      ],
      zone: [
        { size: 'Standard_E2s_v5', zone: 3 },
        'zone: this subscription cannot have Standard_E2s_v5 in zone 3 of eastus, only in 1, 2',
      ],
      west: [
        {
          resource_group: 'west',
          location: 'westus',
          size: 'Standard_E2s_v5',
          image: id('Microsoft.Compute/images', 'my-centos-base'),
          security_group: id('nsg', 'web-only'),
        },
        "image: image 'my-centos-base' is in eastus",
        "security_group: security group 'web-only' in group 'sandbox' is in eastus",
        'size: this subscription may not use Standard_E2s_v5 in westus',
      ],
      old: [{ size: A2.size }, 'size: Standard_A2_v2 cannot boot this image'],
      plain: [
        {
          ...A2,
          os_disk_type: 'Premium_LRS',
          accelerated_networking: true,
          volumes: ['p', 'q', 'r', 's', 't'],
        },
        'volumes: Standard_A2_v2 takes at most 4 data disks',
        'os_disk_type: Standard_A2_v2 takes no premium OS disk',
        'accelerated_networking: Standard_A2_v2 has no accelerated networking',
      ],
      cards: [
        { additional_interfaces: [{ subnet: 'second' }, { subnet: 'absent' }] },
        "additional_interfaces: network 'vnet' has no subnet 'absent'",
        'additional_interfaces: Standard_B2s_v2 takes at most 2 NICs',
      ],
      ids: [
        {
          image: `${version}/9.9.9`,
          user_assigned_identities: ['robot', 'absent'].map((name) =>
            id('Microsoft.ManagedIdentity/userAssignedIdentities', name),
          ),
          volumes: [{ managed_disk: { disk_encryption_set: set } }],
          load_balancer_backend_address_pools: [{ id: pool }],
        },
        'image: there is no image version',
        'user_assigned_identities: there is no identity',
        'volumes: there is no disk encryption set',
        'load_balancer_backend_address_pools: there is no backend pool',
      ],
      kept: [
        { private_ip_address: '127.1.0.3' },
        "private_ip_address: subnet 'default' cannot give 127.1.0.3",
      ],
      twin: [{ private_ip_address: '127.1.0.9' }, 'private_ip_address: sound also asks for the address'],
    };
    const each = (show) =>
      Object.fromEntries(Object.entries(cases).map(([name, entry]) => [name, show(entry)]));
    const { code, reasons } = await planned(
      bench,
      each(([settings]) => settings),
      'run',
    );
    expect(reasons).toEqual(each(([, ...texts]) => texts.map((text) => expect.stringContaining(text))));
    expect([code, (await bench.site.call('-m site.map -P -y')).code, bench.writes()]).toEqual([1, 1, []]);
    expect((await bench.site.call('-m site.map zone -y --no-precheck')).stdout).toContain('SkuNotAvailable');
  });

  test('a network that is not in the group is met with advice, not with a claim', async () => {
    const { reasons } = await planned(await azure(), {
      a: { network: 'hub' },
      b: { network: 'hub', network_resource_group: 'other' },
    });
    expect(reasons).toEqual({
      a: [expect.stringMatching(/If the network is in another group, set network_resource_group$/)],
      b: [expect.stringMatching(/If the network is in another group, change network_resource_group$/)],
    });
  });

  test('a subnet must have room for all, where a NIC that is used again has its place', async () => {
    const bench = await azure({ subnet: 'tiny' });
    await bench.site.call('-p vm a');
    await bench.sim.call('DELETE', bench.id('vm', 'a'));
    expect((await planned(bench, { a: {}, b: {}, c: {} })).code).toBe(0);
    const full = ["subnet 'tiny' has 2 free addresses, and this run needs 3"];
    expect((await planned(bench, { a: {}, b: {}, c: {}, d: {} })).reasons).toEqual({
      a: [],
      b: full,
      c: full,
      d: full,
    });
  });

  test('quota must suffice for all together, and Azure agrees', async () => {
    const quotas = {
      cores: 6,
      standardBsv2Family: 4,
      lowPriorityCores: 2,
      virtualMachines: 4,
      PublicIPAddresses: 1,
    };
    const bench = await azure({}, { quotas });
    await bench.seed.vm('there');
    const fitting = {
      b: { allocate_public_ip: true },
      d: { size: 'Standard_D2s_v5' },
      spot: { priority: 'Spot' },
    };
    expect((await planned(bench, fitting)).code).toBe(0);

    const { code, reasons } = await planned(bench, { ...fitting, b2: fitting.b, spot2: fitting.spot }, 'run');
    const over = (title, limit, used, more) =>
      expect.stringContaining(
        `the quota '${title}' in eastus is ${limit}, of which ${used} are in use, and this run needs ${more} more`,
      );
    const [cores, vms] = [over('Total Regional vCPUs', 6, 2, 6), over('Virtual Machines', 4, 1, 5)];
    expect([code, bench.writes()]).toEqual([1, []]);
    expect(reasons).toMatchObject({
      b: [cores, vms, over('Standard Bsv2 Family vCPUs', 4, 2, 4), over('Public IP Addresses', 1, 0, 2)],
      d: [cores, vms],
      spot: [over('Total Regional Low-priority vCPUs', 2, 0, 4), vms],
    });
    const { json } = await bench.site.call('-m site.map -y --no-precheck');
    expect(Object.values(json).flatMap(({ Error }) => Error ?? [])).toEqual([
      expect.stringContaining('PublicIPCountLimitReached'),
      expect.stringContaining('exceeding approved lowPriorityCores quota'),
    ]);
  });

  test('what may not be read is none, and is told once', async () => {
    const bench = await azure({ allocate_public_ip: true }, { quotas: { cores: 0 } });
    const path = /\/(skus|usages|publicIPAddresses|vnet)$/;
    bench.sim.inject({ method: 'GET', path, failure: 'AuthorizationFailed', times: 100 });
    const { reasons, stderr } = await planned(bench, { a: {}, b: {}, c: { image: 'absent' } });
    expect(reasons).toEqual({ a: [], b: [], c: [expect.stringContaining('no image')] });
    expect(stderr.match(/(?<=cannot check ).*(?= beforehand: AuthorizationFailed)/g).toSorted()).toEqual([
      'the compute quotas of eastus',
      'the network quotas of eastus',
      'the sizes of eastus',
    ]);
  });

  test('300 VMs take the requests of 100, and a create repeats no shared look-up', async () => {
    const profile = {
      allocate_public_ip: true,
      security_group: 'allow-ssh',
      availability_set: 'avset',
      volumes: [{}],
    };
    const { site, arm } = await azure(profile);
    const requestsOf = async (count, flags) => {
      const before = arm().length;
      site.write({ 'site.map': { vm: Array.from({ length: count }, (_, n) => `node${n}`) } });
      expect((await site.call(`-m site.map ${flags}`)).code).toBe(0);
      return arm()
        .slice(before)
        .map(({ path }) => path)
        .toSorted();
    };
    expect(await requestsOf(300, '--plan')).toEqual(await requestsOf(100, '--plan'));
    const shared = (await requestsOf(2, '-P -y')).filter((path) => !/node\d|\/operations\//.test(path));
    expect(shared).toEqual([...new Set(shared)]);
  });
});

test('drift is a size or an image that is really another, and costs no request', async () => {
  const bench = await azure();
  const { site, sim, seed, id, arm, writes } = bench;
  const base = id('Microsoft.Compute/galleries', 'gallery/images/base');
  const pinned = (version) => UBUNTU.replace('latest', version);
  const gallery = { id: base, exactVersion: '1.0.0' };
  // What the VM was made from if not from UBUNTU, its node, and what has drifted.
  const cases = {
    spelling: [undefined, { size: 'standard_b2S_v2', image: UBUNTU.toUpperCase().replaceAll('|', ':') }],
    resolved: [undefined, { image: pinned('24.04.202611010') }],
    older: [undefined, { image: pinned('24.04.202609010') }, 'image'],
    both: [undefined, { size: 'Standard_D8s_v5', image: 'Debian|debian-12|12|latest' }, 'size', 'image'],
    disk: [null, {}],
    named: [{ id: id('Microsoft.Compute/images', 'My-Base', 'SANDBOX') }, { image: 'my-base' }],
    elsewhere: [{ id: id('Microsoft.Compute/images', 'my-base', 'other') }, { image: 'my-base' }, 'image'],
    newest: [{ id: `${base}/versions/1.0.0` }, { image: `${base}/versions/latest` }],
    exact: [gallery, { image: `${base}/versions/1.0.0` }],
    newer: [gallery, { image: `${base}/versions/2.0.0` }, 'image'],
    shared: [gallery, { image: '/SharedGalleries/team/Images/base' }],
  };
  for (const [name, [reference]] of Object.entries(cases)) {
    await seed.vm(name);
    if (reference !== undefined)
      sim.get(id('vm', name)).properties.storageProfile.imageReference = reference ?? undefined;
  }
  site.write({ 'site.map': { vm: Object.entries(cases).map(([name, [, node]]) => ({ [name]: node })) } });
  const { code, json } = await site.run('-m site.map --plan --detailed-exitcode');
  expect(
    Object.fromEntries(json.steps.map(({ name, drift = [] }) => [name, drift.map(({ setting }) => setting)])),
  ).toEqual(Object.fromEntries(Object.entries(cases).map(([name, [, , ...drifted]]) => [name, drifted])));
  expect(json.steps.find(({ name }) => name === 'both').drift[0]).toEqual({
    setting: 'size',
    configured: 'Standard_D8s_v5',
    actual: 'Standard_B2s_v2',
    fix: 'restart',
  });
  expect([code, arm().length, writes()]).toEqual([2, 4, []]);
});
