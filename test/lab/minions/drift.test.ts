import { once } from 'node:events';
import { mkdirSync, renameSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { standInMaster } from '../../masters/stand-in.ts';
import { cloudSite } from '../../support/cloud-site.ts';
import { minionSite } from '../../support/minion-site.ts';

const settingsOf = ({ json }) => json.steps[0].drift?.map(({ setting }) => setting);

describe('drift', () => {
  test.each([
    ['minion.master', { minion: { master: '127.0.0.9' } }],
    ['minion.id', { minion: { id: 'front' } }],
    ['minion', { minion: { log_level: 'debug' } }],
    ['grains', { grains: { role: 'db', password: 'one' } }],
    ['grains', { grains: { role: 'web', password: 'two' } }],
  ])('in %s is shown, exits 2, and is left alone', async (setting, change) => {
    const { apply, plan, edit, host } = await minionSite({ grains: { role: 'web', password: 'one' } });
    await apply();
    host.takeRuns();
    edit(change);
    const planned = await plan();
    expect([planned.code, settingsOf(planned)]).toEqual([2, [setting]]);
    expect([await apply(), host.takeRuns()]).toMatchObject([
      {
        code: 0,
        stderr: expect.stringMatching(
          `drift: (the setting )?${setting} .*run cloudctl ${setting === 'minion.id' ? '-a bootstrap' : '--update'} web1 -m site.map`,
        ),
      },
      [],
    ]);
  });

  test('ends with the command that the plan names, and the order of keys is none', async () => {
    const { apply, plan, edit, run } = await minionSite({ grains: { a: 1, b: 2 } }, { saltify: true });
    await apply();
    edit({ grains: { b: 2, a: 1 } });
    expect((await plan()).code).toBe(0);
    edit({ grains: { a: 2 } });
    const [, command] = /run cloudctl (.*)/.exec((await plan(' --out nested')).stdout);
    expect((await run('-a bootstrap web1 -m site.map --plan --out nested')).stdout).toMatch(
      /^~ redo +web1[^]*1 to bootstrap again/,
    );
    expect([(await run(`${command} -y`)).code, (await plan()).code]).toEqual([0, 0]);
  });

  test("a key that is gone, or another machine's, is drift", async () => {
    const { apply, plan, site } = await minionSite();
    await apply();
    rmSync(site.path('pki/minions/web1'));
    expect(await plan(' --out nested')).toMatchObject({
      code: 2,
      stdout: expect.stringContaining('key is missing from the master'),
    });
    site.write({ 'pki/minions/web1': 'theirs' });
    expect((await plan(' --out nested')).stdout).toMatch(
      /its minion id is another machine's[^]*--replace-key/,
    );
  });

  test.each([
    ['pki/minions/web1', "cannot tell whether the minions' keys are accepted"],
    ['pki/master.pub', "cannot compare its minion's settings"],
  ])('a plan that cannot read %s does not pass for one without drift', async (file, warning) => {
    const files = { 'pki/master.pub': '-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----' };
    const { apply, plan, site } = await minionSite({ master_finger: 'auto' }, { files });
    await apply();
    rmSync(site.path(file));
    mkdirSync(site.path(file));
    expect(await plan(' --out nested')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('it could not be fully compared'),
      stderr: expect.stringContaining(warning),
    });
  });

  test.each([
    ['a cloud VM', false, 0],
    ['a saltify host', true, 1],
  ])('the rejection of the key of %s is undone only by --replace-key', async (_kind, saltify, code) => {
    const { apply, run, site, host } = await minionSite({}, { saltify });
    await apply();
    host.takeRuns();
    renameSync(site.path('pki/minions/web1'), site.path('pki/minions_rejected/web1'));
    expect(await apply()).toMatchObject({ code, stderr: expect.stringMatching(/rejected.*--replace-key/) });
    expect((await run('-a bootstrap web1 -m site.map -y')).code).toBe(1);
    expect([site.accepted, host.takeRuns()]).toEqual([[], []]);
    expect([(await run('-a bootstrap web1 -m site.map -y --replace-key')).code, site.accepted]).toEqual([
      0,
      ['web1'],
    ]);
  });

  test("a plan from the profile alone does not advise dropping what the VM's map gave it", async () => {
    const { apply, run } = await minionSite(
      {},
      { files: { 'site.map': { vm: { web1: { grains: { role: 'db' } } } } } },
    );
    await apply();
    expect((await run('-p vm web1 --plan')).json.steps[0].remedy).toMatch(
      /^its map may give .* \(site.map\) with -m$/,
    );
  });

  test("a saltify host's address is drift", async () => {
    const { apply, plan, edit } = await minionSite({}, { saltify: true });
    await apply();
    edit({ ssh_host: '127.0.0.2' });
    expect(await plan()).toMatchObject({
      code: 2,
      json: { steps: [{ drift: [{ setting: 'ssh_host', configured: '127.0.0.2', actual: '127.0.0.1' }] }] },
    });
  });

  test('a stopped VM is not called running', async () => {
    const { apply, plan, run } = await minionSite();
    await apply();
    await run('-a stop web1 -y');
    expect((await plan(' --out nested')).stdout).toMatch(/power is stopped[^]*cloudctl -a start web1/);
    expect((await apply()).json.web1).toEqual({ Message: 'Already exists, and is stopped.' });
  });

  test('what a mark of version 1 lacks is not drift', async () => {
    const { apply, plan, edit, cloud } = await minionSite();
    await apply();
    const { profile, minionId, keys } = cloud.vms[0].mark;
    cloud.vms[0].mark = { profile, minionId, keys, unfinished: false };
    edit({ grains: { role: 'db' } });
    expect((await plan()).code).toBe(0);
  });

  test('the digests differ between VMs with the same secret, and the mark names its map', async () => {
    const marks = [];
    for (let count = 0; count < 2; count++) {
      const { apply, cloud } = await minionSite({ grains: { password: 'hunter2' } });
      await apply();
      marks.push(cloud.vms[0].mark);
    }
    expect(marks[0].digests.grains).not.toBe(marks[1].digests.grains);
    expect(marks[0].map).toBe('site.map');
  });
});

test('a node that has moved to another provider of its map is blocked, and not called running', async () => {
  const { site, cloud } = cloudSite({
    'cloud.providers': { sky: { driver: 'memory' }, sea: { driver: 'memory', account: 'other' } },
    'cloud.profiles': {
      vm: { provider: 'sky', image: 'debian', deploy: false },
      wet: { provider: 'sea', image: 'debian', deploy: false },
    },
    'site.map': { vm: ['web1'], wet: ['db1'] },
  });
  cloud.add('db1');
  expect(await site.call('-m site.map -y')).toMatchObject({
    code: 1,
    json: {
      db1: {
        Error: expect.stringContaining(
          'db1 already exists under sky:memory, but not where its settings put it',
        ),
      },
    },
  });
});

test('the plan and the prompt of a destroy name the nodes that require the VM', async () => {
  const map = { vm: ['db1', { web1: { requires: 'db1' } }, { web2: { requires: 'db1' } }] };
  const { site } = cloudSite({ 'site.map': map });
  await site.call('-m site.map -y');
  const note = 'required by these nodes, which stay: web1, web2';
  expect((await site.call('-d -m site.map db1 --plan --out nested')).stdout).toContain(note);
  expect((await site.call('-d -m site.map db1', { stdin: 'n\n' })).stderr).toContain(note);
});

test('the plan says where the script will come from, and a failed download gives no advice to run again', async () => {
  const { plan, apply, site } = await minionSite({ script: undefined });
  site.write({ 'site.map': { vm: ['web1', 'web2'] } });
  expect((await plan(' --out nested')).stdout).toContain(
    'will come from a download of http://127.0.0.1:1/bootstrap-salt.sh',
  );
  const { code, stderr } = await apply();
  expect([code, stderr.includes('cannot download'), stderr.includes('again')]).toEqual([1, true, false]);
});

describe('--status', () => {
  const WELL = {
    power: 'running',
    address: '127.0.0.1',
    key_accepted: true,
    minion_answers: true,
    problem: null,
  };
  const rowsOf = ({ json }) => Object.values(json.sky)[0];

  test.each([
    ['a cloud VM', false],
    ['a saltify host', true],
  ])('asks %s itself when no master is at hand', async (_kind, saltify) => {
    const { apply, run, host, site } = await minionSite({}, { saltify });
    await apply();
    for (const command of ['--status', '--status web1', '--status -m site.map']) {
      const status = await run(command);
      expect([command, status.code, rowsOf(status)]).toEqual([command, 0, { web1: WELL }]);
    }
    host.remove('running');
    expect(await run('--status --out table')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(
        /^NAME +PROVIDER +POWER +ADDRESS +KEY_ACCEPTED +MINION_ANSWERS +PROBLEM\nweb1 .* true +false +.*service is not running\n$/,
      ),
    });
    rmSync(site.path('pki/minions/web1'));
    expect(rowsOf(await run('--status')).web1).toMatchObject({
      key_accepted: false,
      problem: 'its key is not accepted',
    });
  });

  test("asks a master once for all, and shows what is absent, stopped or silent, but no stranger's VM", async () => {
    const { run, site, cloud } = await minionSite(
      { script: 'None' },
      { files: { 'ret-test.ping-silent': '"No response"' } },
    );
    site.write({ 'site.map': { vm: ['web1', 'silent', 'off'] } });
    await run('-m site.map -y -P');
    await run('-a stop off -y');
    cloud.add('stranger');
    site.write({ 'site.map': { vm: ['web1', 'silent', 'off', 'gone'] } });
    const { jobs } = await standInMaster(site);
    const status = await run('--status -m site.map');
    expect([status.code, jobs()]).toEqual([1, ['silent,web1|test.ping']]);
    expect(rowsOf(status)).toMatchObject({
      web1: WELL,
      silent: { key_accepted: true, minion_answers: false },
      off: { power: 'stopped', problem: 'it is not running' },
      gone: { power: 'absent' },
    });
    expect(Object.keys(rowsOf(await run('--status'))).toSorted()).toEqual(['off', 'silent', 'web1']);
  });

  test("goes by the host's own ports and key, with or without its map", async () => {
    const listener = createServer((socket) => socket.destroy());
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => listener.close());
    const web1 = {
      wait_for_minion: false,
      minion: { master_port: listener.address().port, publish_port: 1 },
    };
    const { apply, run, host } = await minionSite(
      {},
      { saltify: true, files: { 'site.map': { vm: { web1 } } } },
    );
    host.put('bin/ss', 'exit 0', 0o755);
    await apply();
    expect(rowsOf(await run('--status')).web1).toMatchObject({
      power: 'running',
      problem: expect.stringContaining('the host cannot reach port 1;'),
    });
    host.put('etc/pki/minion/minion.pub', 'another');
    expect(rowsOf(await run('--status -m site.map')).web1.problem).toContain('the host has another key');
    host.remove('bin/salt-minion');
    expect(rowsOf(await run('--status -m site.map')).web1.problem).toContain('no salt-minion is installed');
  });

  test('a VM that is to have no minion is well if it runs', async () => {
    const { site } = cloudSite();
    await site.call('-p vm plain');
    const status = await site.call('--status');
    expect([status.code, rowsOf(status).plain]).toEqual([
      0,
      { ...WELL, key_accepted: null, minion_answers: null },
    ]);
  });
});
