import { expect, test } from 'vitest';
import { hurry } from '../../openstack/stand-in.ts';
import { sized } from '../size.ts';
import { ATTACHED, BLANK, made, PLAN } from './scene.ts';

hurry();

const UPDATE = '-m site.map --update -y';
const BEFORE = {
  tags: ['old'],
  meta: { gone: '1' },
  security_groups: ['web'],
  block_device_mapping_v2: [BLANK],
};
const AFTER = {
  size: 'm1.large',
  tags: ['new'],
  meta: { role: 'db' },
  security_groups: ['ssh'],
  block_device_mapping_v2: [
    { ...BLANK, volume_size: 3 },
    { ...BLANK, volume_size: 5, delete_on_termination: true },
  ],
};
const stop = (server) => Object.assign(server, { status: 'SHUTOFF', 'OS-EXT-STS:power_state': 4 });
const sizesOf = (cloud) => cloud.volumes.map(({ id, size }) => [size, Boolean(cloud.holderOf(id))]);

test('an update corrects what it offers to, and keeps what others added', async () => {
  const root = { boot_from_volume: true, volume_size: 10 };
  const { cloud, site, server, change, succeeds } = await made({ ...BEFORE, ...root }, (it) =>
    it.addVolume('logs'),
  );
  server.tags.push('audited');
  server.metadata.owner = 'policy';
  cloud.ports[0].security_groups.push('default');
  change({
    ...AFTER,
    volume_size: 12,
    terminate_volume: true,
    volumes: 'logs',
    ip_pool: 'public',
    protect: true,
  });
  const { code, stdout, stderr } = await site.run(UPDATE);
  expect(code, stdout + stderr).toBe(0);
  expect(server).toMatchObject({
    status: 'ACTIVE',
    flavor: { original_name: 'm1.large' },
    tags: ['audited', 'new'],
    metadata: {
      owner: 'policy',
      role: 'db',
      'cloudctl-protect': 'true',
      'cloudctl-map-id': expect.any(String),
    },
  });
  expect([server.metadata.gone, cloud.ports[0].security_groups, cloud.ips.length]).toEqual([
    undefined,
    ['default', 'ssh'],
    1,
  ]);
  expect(sizesOf(cloud)).toEqual([1, 3, 12, 5].map((size) => [size, true]));
  expect(server[ATTACHED].map((each) => each.delete_on_termination)).toEqual([false, true, true, false]);
  await succeeds(PLAN);
});

test.for(['ACTIVE', 'SHUTOFF'])(
  'an update of a server in %s is finished after a kill at any moment',
  async (status) => {
    for (let moment = 1; ; moment += sized(1, 9)) {
      const { cloud, server, change, succeeds, killed } = await made(BEFORE);
      if (status === 'SHUTOFF') stop(server);
      change(AFTER);
      if (!(await killed(UPDATE, moment))) break;
      await succeeds(UPDATE);
      expect(
        [server.status, server.flavor.original_name, server.tags, sizesOf(cloud)],
        `moment ${moment}`,
      ).toEqual([
        status,
        'm1.large',
        ['new'],
        [
          [3, true],
          [5, true],
        ],
      ]);
    }
  },
  600_000,
);

test.for(['ACTIVE', 'SHUTOFF'])(
  'a resize that a kill left unconfirmed is confirmed, and leaves the server in %s',
  async (status) => {
    const { server, change, succeeds, watched } = await made({});
    if (status === 'SHUTOFF') stop(server);
    change({ size: 'm1.large' });
    await watched(UPDATE, () => (server.status === 'VERIFY_RESIZE' ? [418, {}] : undefined));
    expect(server.status).toBe('VERIFY_RESIZE');
    await succeeds(UPDATE);
    expect(server.status).toBe(status);
  },
);

test("somebody else's resize is not confirmed", async () => {
  const { server, change, refusal } = await made({});
  server.status = 'VERIFY_RESIZE';
  change({ tags: ['new'] });
  expect(await refusal(UPDATE)).toContain('for somebody else to confirm or revert');
});

test('a resize or an extension that is accepted and not done is a failure, and the server runs on', async () => {
  const { cloud, site, server, change } = await made(BEFORE);
  Object.assign(cloud, { hostsAreFull: true, poolIsFull: true });
  expect((await change({ size: 'm1.large' }).call(UPDATE)).json.a.Error).toContain('and did not do it');
  change(AFTER);
  expect([(await site.call(UPDATE)).json.a.Error, server.status]).toEqual([
    expect.stringContaining('it is error_extending'),
    'ACTIVE',
  ]);
});

test('what cannot be done is refused before any change', async () => {
  const { server, change, refusal, limit } = await made({ ...BEFORE, volumes: 'logs' }, (it) =>
    it.addVolume('logs'),
  );
  limit('nova', { maxTotalCores: 3, totalCoresUsed: 1 });
  limit('cinder', { maxTotalVolumeGigabytes: 8, totalGigabytesUsed: 3 });
  const why = (settings) => (change(settings), refusal(UPDATE));
  expect(await why({ block_device_mapping_v2: [{ ...BLANK, volume_size: 1 }] })).toContain('never shrunk');
  expect(await why({ volumes: [] })).toContain('never detached');
  expect(await why({ size: 'm1.typo' })).toContain("there is no flavor 'm1.typo'");
  expect(await why(AFTER)).toMatch(
    /3 cores has room for 2, and this run needs 3[^]*8 GB of volumes has room for 5, and this run needs 6/,
  );
  server.locked = true;
  expect(await why({ tags: ['new'] })).toContain('it is locked');
});

test('a flavor with a smaller local disk needs a new server', async () => {
  const { change } = await made({});
  const { json } = await change({ size: 'm1.tiny' }).call(PLAN);
  expect(json.steps[0].drift).toMatchObject([{ setting: 'size', fix: 'replace' }]);
});

test('a volume that a destroy kept is used for its entry, and a new one is made outside a zone that Cinder lacks', async () => {
  const { cloud, change, succeeds } = await made({
    availability_zone: 'north',
    block_device_mapping_v2: [BLANK],
  });
  await succeeds('-d a -y');
  change({ block_device_mapping_v2: [] });
  await succeeds('-m site.map -y');
  change({ block_device_mapping_v2: [BLANK, { ...BLANK, volume_size: 5 }] });
  await succeeds(UPDATE);
  expect(sizesOf(cloud)).toEqual([
    [2, true],
    [5, true],
  ]);
});

test("salt-cloud's server is updated too, unless it is unclear which volume is meant", async () => {
  const disks = (...sizes) => ({
    block_device_mapping_v2: sizes.map((size) => ({ ...BLANK, volume_size: size })),
  });
  const { cloud, server, change, succeeds, refusal, forget } = await made(disks(2, 4));
  forget();
  change(disks(3, 5));
  expect(await refusal(UPDATE)).toContain('has no volume, unless it is');
  change({ ...disks(3, 4), tags: ['new'] });
  await succeeds(UPDATE);
  expect([sizesOf(cloud), server.tags]).toEqual([
    [
      [3, true],
      [4, true],
    ],
    ['new'],
  ]);
});
