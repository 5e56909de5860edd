import { expect, test } from 'vitest';
import { sized } from '../size.ts';
import { bench, FROM_VOLUME, OFFLINE, succeeds } from './bench.ts';
import { cloud, eventually } from './cloud.ts';

const ATTACHED = 'os-extended-volumes:volumes_attached';
const BLANK = { source_type: 'blank', destination_type: 'volume', boot_index: -1, volume_size: 1 };
const SCRATCH = { ...BLANK, volume_size: 3, delete_on_termination: true };
const UPDATE = '-m site.map --update -y';
const SETTLED = '-m site.map --plan --detailed-exitcode';
const IS_FULL = sized(true, false);

async function scene(node) {
  const { project, front, site } = await bench();
  const change = (settings) => site.write({ 'site.map': { vm: { db: { ...node, ...settings } } } });
  /** Kills the command once the cloud has acted on the next request whose line matches. */
  const killAfter = async (pattern, words) => {
    const run = site.start(words);
    front.inject(pattern, async (forward) => {
      const reply = await forward();
      run.child.kill('SIGKILL');
      return reply;
    });
    const { code, stdout, stderr } = await run.done;
    expect(code, stdout + stderr).toBe('SIGKILL');
  };
  const volumes = async () =>
    (await project.holdings()).volumes.map(({ size, status }) => `${size} ${status}`).toSorted();
  change({});
  return { project, site, change, killAfter, volumes };
}

test('day two: an update extends and adds volumes, and confirms the resize that a kill left', async () => {
  const { project, site, change, killAfter, volumes } = await scene({
    ...OFFLINE,
    tags: ['old'],
    block_device_mapping_v2: [BLANK],
  });
  const { id } = (await succeeds(site.run('-m site.map -y'))).json.db;
  change({
    size: 'lab.large',
    tags: ['new'],
    block_device_mapping_v2: [{ ...BLANK, volume_size: 2 }, SCRATCH],
  });
  await killAfter(/POST compute .*action/, UPDATE);
  await eventually(async () => (await project.read(id)).status === 'VERIFY_RESIZE');
  await succeeds(site.run(UPDATE));
  expect(await project.read(id)).toMatchObject({
    status: 'ACTIVE',
    flavor: { original_name: 'lab.large' },
    tags: ['new'],
  });
  expect(await volumes()).toEqual(['2 in-use', '3 in-use']);
  await succeeds(site.run(SETTLED));
});

test('day two: a replacement gets the volume and the floating IP, which a later -d removes', async () => {
  const { project, site } = await scene({
    network: 'private',
    ip_pool: 'public',
    block_device_mapping_v2: [SCRATCH],
  });
  const old = (await succeeds(site.run('-m site.map -y'))).json.db;
  const fresh = (await succeeds(site.run('-m site.map --replace db -y'))).json.db;
  expect(fresh.id).not.toBe(old.id);
  expect([fresh.floating_ips, (await project.read(fresh.id))[ATTACHED]]).toEqual([
    old.floating_ips,
    old[ATTACHED],
  ]);
  await succeeds(site.run('-d db -y'));
  expect(await project.leftovers()).toEqual([]);
});

test.runIf(IS_FULL)(
  'day two: a stopped server stays stopped through kills, and a resize that no host can take fails',
  async () => {
    const { project, site, change, killAfter, volumes } = await scene({
      ...FROM_VOLUME,
      network: 'private',
      auto_ip: false,
      meta: { gone: '1' },
    });
    await project.call('POST network /security-groups', { security_group: { name: 'web' } });
    const { id } = (await succeeds(site.run('-m site.map -y'))).json.db;
    expect((await change({ size: 'lab.huge' }).run(UPDATE)).json.db.Error).toContain('and did not do it');
    await succeeds(change({}).run(UPDATE));
    await succeeds(site.run('-a stop db -y'));
    change({
      size: 'lab.large',
      volume_size: 2,
      terminate_volume: false,
      meta: { role: 'db' },
      security_groups: 'web',
      ip_pool: 'public',
      block_device_mapping_v2: [SCRATCH],
    });
    for (const pattern of [
      /POST volume .*action/,
      /POST volume .*volumes$/,
      /POST compute .*attachments/,
      /POST compute .*action/,
    ])
      await killAfter(pattern, UPDATE);
    await eventually(async () => (await project.read(id)).status === 'VERIFY_RESIZE');
    await succeeds(site.run(UPDATE));
    expect([(await project.read(id)).status, await volumes()]).toEqual(['SHUTOFF', ['2 in-use', '3 in-use']]);
    expect((await site.run(SETTLED)).json.steps[0].drift).toMatchObject([{ setting: 'power' }]);
  },
);

test.runIf(IS_FULL)(
  'day two: a server that cloudctl did not make is replaced through kills, within a full quota',
  async () => {
    const { project, site, killAfter } = await scene({
      ...FROM_VOLUME,
      network: 'private',
      ip_pool: 'public',
      block_device_mapping_v2: [SCRATCH],
    });
    const root = {
      ...BLANK,
      source_type: 'image',
      uuid: cloud.image.id,
      boot_index: 0,
      delete_on_termination: true,
    };
    const id = await project.server('db', {
      imageRef: '',
      networks: [{ uuid: cloud.private.id }],
      block_device_mapping_v2: [root, SCRATCH],
    });
    const [ip, before] = await Promise.all([project.floatingIp(), project.holdings()]);
    await project.call(`PUT network /floatingips/${ip.id}`, { floatingip: { port_id: before.ports[0].id } });
    await cloud.admin.call(`PUT compute /os-quota-sets/${project.id}`, { quota_set: { instances: 1 } });
    await cloud.admin.call(`PUT volume /os-quota-sets/${project.id}`, { quota_set: { volumes: 2 } });
    await cloud.admin.call(`PUT network /quotas/${project.id}`, { quota: { floatingip: 1 } });
    for (const pattern of [/PUT compute .*attachments/, /POST compute .*action/, /DELETE compute /])
      await killAfter(pattern, '-m site.map --replace db -y');
    await eventually(async () => (await project.all('GET volume /volumes/detail', 'volumes')).length === 1);
    await eventually(async () => (await project.holdings()).servers.length === 0);
    const fresh = (await succeeds(site.run('-m site.map -y'))).json.db;
    const data = before.volumes.find(({ size }) => size === SCRATCH.volume_size);
    expect([fresh.id === id, fresh.floating_ips]).toEqual([false, [ip.floating_ip_address]]);
    expect((await project.read(fresh.id))[ATTACHED]).toContainEqual({
      id: data.id,
      delete_on_termination: true,
    });
    await succeeds(site.run('-m site.map --replace db -y'));
    await succeeds(site.run('-d db -y'));
    expect(await project.leftovers()).toEqual([`floatingips ${ip.floating_ip_address}`]);
  },
);
