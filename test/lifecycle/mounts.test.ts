import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { mountDisks } from '../../src/deploy/mount-disks.ts';
import { tasksLeft } from '../../src/plan/tasks.ts';
import { clock } from '../../src/support/time.ts';
import { Site } from '../support/site.ts';

const disk = (device, serial, links = []) => ({ device, serial, links, controller: [] });
const entry = (serial, mount, more) => ({
  name: `disk ${serial}`,
  mount,
  matches: (shown) => shown.serial === serial,
  ...more,
});

/** `lists` are what the guest shows at each look. The last one stays. */
async function mountOn(lists, entries) {
  let time = 0;
  vi.spyOn(clock, 'now').mockImplementation(() => time);
  vi.spyOn(clock, 'sleep').mockImplementation(async (seconds) => void (time += seconds));
  onTestFinished(() => vi.restoreAllMocks());
  const mounted = [];
  const os = {
    listDisks: async () => (lists.length > 1 ? lists.shift() : lists[0]),
    mount: async (device, mount) => void mounted.push({ device, ...mount }),
  };
  const wait = { seconds: 5, signal: new AbortController().signal, onWaiting: () => undefined };
  const error = await mountDisks(os, entries, wait).catch(({ message }) => message);
  return { mounted, error };
}

describe('mounting', () => {
  test('it waits for every disk, and mounts a directory before those within it', async () => {
    const [a, b] = [disk('/dev/sdc', 'a'), disk('/dev/sdb', 'b')];
    const entries = [
      entry('b', '/data/logs', { filesystem: 'xfs', mount_options: ['noatime'] }),
      entry('a', '/data'),
    ];
    expect((await mountOn([[], [b], [b, a]], entries)).mounted).toMatchObject([
      { device: '/dev/sdc', directory: '/data', filesystem: 'ext4', options: [] },
      { device: '/dev/sdb', directory: '/data/logs', filesystem: 'xfs', options: ['noatime'] },
    ]);
  });

  test('nothing is mounted if one disk never shows, or shows twice', async () => {
    const entries = [entry('a', '/a'), entry('b', '/b')];
    expect(await mountOn([[disk('/dev/sda', 'a')]], entries)).toEqual({
      mounted: [],
      error: 'the guest did not show disk b in 5 s (disk_timeout); it has /dev/sda',
    });
    expect(
      await mountOn([[disk('/dev/sda', 'a'), disk('/dev/sdb', 'b'), disk('/dev/sdc', 'b')]], entries),
    ).toEqual({
      mounted: [],
      error: 'cannot tell which of /dev/sdb, /dev/sdc is disk b',
    });
  });

  test('a kept disk can get a new directory, but not that of a new entry in front of its own', async () => {
    const [{ label }] = (await mountOn([[disk('/dev/sdb', '0')]], [entry('0', '/db')])).mounted;
    const shown = [disk('/dev/sdb', '0', [`/dev/disk/by-label/${label}`]), disk('/dev/sdc', '1')];
    expect((await mountOn([shown], [entry('0', '/moved')])).mounted).toHaveLength(1);
    expect((await mountOn([shown], [entry('0', '/db'), entry('1', '/new')])).mounted).toHaveLength(2);
    expect(await mountOn([shown], [entry('0', '/new'), entry('1', '/db')])).toEqual({
      mounted: [],
      error: expect.stringContaining('disk 0 was formatted for /db, but its entry now mounts it at /new'),
    });
  });
});

test('a mount that failed is tried again also with deploy: False', () => {
  const driver = { dataDisks: () => [{ mount: '/data' }] };
  const spec = { provider: { driver }, settings: { deploy: false, inline_script: [], after_create: [] } };
  expect(tasksLeft(spec, { unfinished: true, undeployed: true, remaining: ['mount'] })).toEqual(['mount']);
});

test.for([
  ['{size: 1, mount: data}', 'must be an absolute path'],
  ['{size: 1, mount: /x/..}', 'must be a directory below /'],
  ['{size: 1, mount: /a, filesystem: vfat}', 'ext4'],
  ['{size: 1, mount: /a, mount_options: "ro, nodev"}', 'without spaces'],
  ['{size: 1, filesystem: xfs}', "has 'filesystem' but no 'mount'"],
  ['{size: 1, mount: /a}, {size: 1, mount: /a/}', 'two disks are to be mounted at /a'],
  ['{size: 1, mount: /a}', 'there is no way to log in'],
])('volumes: [%s] is refused before anything is asked', async ([volumes, message]) => {
  const site = new Site({
    'cloud.providers': { kvm: { driver: 'libvirt', url: 'qemu:///system?socket=none' } },
    'cloud.profiles': `box:\n  provider: kvm\n  base_domain: base\n  deploy: False\n  volumes: [${volumes}]\n${message.includes('log in') ? '' : '  password: secret-1\n'}`,
  });
  const { code, stderr } = await site.call('-p box web1');
  expect([code, stderr]).toEqual([64, expect.stringContaining(message)]);
  expect(stderr).toMatch(/cloud\.profiles:\d/);
});
