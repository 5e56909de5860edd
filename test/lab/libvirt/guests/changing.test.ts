// A tier is rolled and updated on real guests. That takes seven boots, so CI leaves it out.
import { expect, test } from 'vitest';
import { sized } from '../../size.ts';
import { useHypervisor } from '../hypervisor.ts';
import { INSTALLS_A_SERVICE, profileIn } from './guest.ts';

const lab = useHypervisor();
const NAMES = ['web1', 'web2', 'web3'];
const DATA = { size: 1, mount: '/data' };
const SCRIPT = `${INSTALLS_A_SERVICE}[ ! -e "$2/grains" ] || cp "$2/grains" /etc/salt/\necho ran >>/root/script-runs\n`;

function withCode(result, code) {
  expect(result.code, result.stdout + result.stderr).toBe(code);
  return result;
}

class Tier {
  box = {
    ...profileIn(lab),
    volumes: [DATA],
    cleanup_data_disks: true,
    grains: { tier: 'blue' },
    shutdown_timeout: 300,
    ssh_connect_timeout: 900,
  };
  site = lab.siteInside(
    { box: this.box },
    { 'cloud.deploy.d/service.sh': SCRIPT, 'site.map': { box: NAMES } },
  );

  change(settings) {
    this.site.write({ 'cloud.profiles': { box: Object.assign(this.box, settings) } });
  }

  async run(flags, code = 0) {
    return withCode(await this.site.run(['-m', 'site.map', '-y', ...flags]), code);
  }

  /** The output of each node, by name. */
  async exec(command, ...names) {
    const { json } = await this.run(['-P', '--exec', command, ...names]);
    return Object.fromEntries(Object.entries(json).map(([name, { stdout }]) => [name, stdout.trim()]));
  }
}

const rollOf = ({ json }) => NAMES.map((name) => json[name].roll);
const uuids = () => Promise.all(NAMES.map((name) => lab.virsh('domuuid', name)));

async function rollToAnotherImage(tier) {
  const { site } = tier;
  const before = await uuids();
  await lab.virsh('vol-clone', 'debian-12.qcow2', 'next.qcow2', '--pool', 'default');
  tier.change({ image: 'next.qcow2' });
  site.write({ 'cloud.deploy.d/service.sh': '#!/bin/sh\nexit 3\n' });
  expect(rollOf(await tier.run(['--replace'], 1))).toEqual(['failed', 'untouched', 'untouched']);
  const stopped = await uuids();
  expect(stopped.map((id) => before.includes(id))).toEqual([false, true, true]);

  site.write({ 'cloud.deploy.d/service.sh': SCRIPT });
  expect(rollOf(await tier.run(['--replace', '--events', 'events']))).toEqual(['new', 'new', 'new']);
  const events = site
    .read('events')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const turns = events.flatMap(({ type, vm }) => (type === 'step' || type === 'done' ? vm : []));
  expect(
    turns.filter((name, index) => name !== turns[index - 1]),
    'one at a time',
  ).toEqual(NAMES);
  expect((await uuids())[0], 'the VM that failed is finished, and not made again').toBe(stopped[0]);
  for (const name of NAMES) expect(await lab.virsh('dumpxml', name)).toContain('/next.qcow2');
  expect(await tier.exec('cat /data/file; ls /root/old 2>/dev/null || echo new system')).toEqual(
    Object.fromEntries(NAMES.map((name) => [name, `${name}\nnew system`])),
  );
  await tier.run(['--plan', '--detailed-exitcode']);
}

async function updateInPlace(tier) {
  const { site } = tier;
  const ask = async (command) => (await tier.exec(command, 'web1')).web1;
  const identity = async () => [
    await uuids(),
    site.read('pki/minions/web1'),
    await ask('cat /etc/salt/pki/minion/minion.pub /root/script-runs'),
  ];
  const megabytesIn = async (directory) => Number(await ask(`df -m --output=size ${directory} | tail -n 1`));
  const [before, boot] = [await identity(), await lab.virsh('domid', 'web1')];

  const change = (own) => site.write({ 'site.map': { box: [{ web1: own }, 'web2', 'web3'] } });
  const logs = { size: 1, name: 'logs', mount: '/logs', filesystem: 'xfs' };
  const [data, grains] = [{ ...DATA, size: 2 }, { tier: 'green' }];
  change({ grains, volumes: [data, logs] });
  expect((await tier.run(['--update'])).json.web1).toMatchObject({ roll: 'updated', restarted: false });
  expect(await lab.virsh('domid', 'web1')).toBe(boot);
  expect(await megabytesIn('/data')).toBeGreaterThan(1900);
  expect(await ask('findmnt -no FSTYPE /logs; cat /etc/salt/grains; echo kept >/logs/file')).toMatch(
    /^xfs\n.*green/s,
  );
  await tier.run(['--plan', '--detailed-exitcode']);

  change({ grains, volumes: [data, { ...logs, size: 2 }], memory: 512, num_cpus: 2 });
  expect((await tier.run(['--update'])).json.web1).toMatchObject({ roll: 'updated', restarted: true });
  expect(await ask('nproc; cat /data/file /logs/file')).toBe('2\nweb1\nkept');
  expect(Number(await ask("awk '/MemTotal/ { print $2 }' /proc/meminfo"))).toBeGreaterThan(384 * 1024);
  expect(await megabytesIn('/logs')).toBeGreaterThan(1900);
  expect(await identity()).toEqual(before);
  await tier.run(['--plan', '--detailed-exitcode']);
}

test.runIf(sized(true, false))(
  'a tier of three is rolled to another image with its files intact, and is then updated in place',
  async () => {
    const tier = new Tier();
    await tier.run(['-P']);
    // Nothing syncs the file, so it is up to the clean shutdown.
    await tier.exec('hostname >/data/file; touch /root/old');
    await rollToAnotherImage(tier);
    await updateInPlace(tier);
    await tier.run(['-d', '-P']);
    expect([await lab.added(), tier.site.accepted]).toEqual([['next.qcow2'], []]);
  },
  2_400_000,
);
