import { expect, test } from 'vitest';
import { sized } from '../size.ts';
import { fleet, withDisks } from './fleet.ts';
import { fault } from './tap.ts';
import { card } from './vcenter.ts';

const SETTLED = '--plan --detailed-exitcode';
const TWO = { data: { size: 1 }, 'lögs 2': { size: 2 } };
const BOTH = ['1 A', '2 B'];

/** The simulator's second template. The guest is of no account while nothing is deployed. */
const OTHER_SOURCE = { clonefrom: 'windows' };

function upTo(length) {
  return Array.from({ length }, (_, index) => index + 1);
}

async function withData() {
  const bench = await fleet();
  await bench.succeed({ web1: withDisks(TWO) });
  await bench.fill('web1', 'A', 'B');
  bench.tap.calls.length = 0;
  return bench;
}

export function replacing() {
  test('data disks pass from VM to VM, and go with an ordinary destroy', async () => {
    const { site, admin, succeed, contents, stored, changes } = await withData();
    const id = await admin.id('/DC0/vm/web1');
    const web1 = withDisks(TWO, OTHER_SOURCE);
    const plan = JSON.stringify(await succeed({ web1 }, '--replace --plan'));
    expect(plan).toMatch(/"reattached":\["data \(1 GB, \[LocalDS_0\] cloudctl-kept\/web1\./);
    expect(changes()).toEqual([]);
    await site.run('-m site.map -y --replace');
    expect(changes().indexOf('ShutdownGuest')).toBeLessThan(changes().indexOf('MoveVirtualDisk_Task'));
    expect(await admin.id('/DC0/vm/web1')).not.toBe(id);
    expect(await contents('web1')).toEqual(BOTH);
    await succeed({ web1 }, SETTLED);

    const grown = { ...TWO, data: { size: 3 } };
    await succeed({ web1: withDisks(grown, OTHER_SOURCE) }, '--update');
    const customized = { devices: { disk: grown, ...card('192.0.2.9') }, wait_for_ip: true };
    await succeed({ web1: customized }, '--replace web1');
    expect(await contents('web1')).toEqual(['3 A', '2 B']);
    await succeed({ web1: customized }, '-d');
    expect(stored()).toEqual([]);
  });

  test('a disk without an entry is kept, and an update gives it back to its entry', async () => {
    const { succeed, contents, stored } = await withData();
    const fewer = { web1: withDisks({ data: TWO.data }) };
    expect(JSON.stringify(await succeed(fewer, '--replace web1 --plan'))).toContain('"kept":["lögs 2 (2 GB');
    await succeed(fewer, '--replace web1');
    expect([await contents('web1'), stored()]).toEqual([['1 A'], ['A', 'B']]);
    await succeed({ web1: withDisks(TWO) }, '--update');
    expect(await contents('web1')).toEqual(BOTH);
  });

  test('the disks outlast a new VM that fails and is removed, and no other site takes them', async () => {
    const { tap, apply, succeed, names, contents, stored } = await withData();
    tap.on('PowerOnVM_Task', () => fault('InsufficientResourcesFault', 'No room'), 1);
    const nodes = { web1: withDisks(TWO) };
    expect((await apply(nodes, '--replace web1 --on-failure destroy')).code).toBe(1);
    expect([await names(), stored()]).toEqual([[], ['A', 'B']]);
    let isForeign = true;
    tap.on('WaitForUpdatesEx', async ({ forward }) => {
      const reply = await forward();
      return isForeign ? { ...reply, text: reply.text.replace(/(?<=>web1\.)\w+/g, 'other') } : reply;
    });
    const { stdout, stderr } = await apply(nodes);
    expect(stdout + stderr).toContain('at another site');
    isForeign = false;
    await succeed(nodes);
    expect(await contents('web1')).toEqual(BOTH);
  });

  test('what would lose data, or fail after the destroy, is refused before any change', async () => {
    const { tap, admin, apply, act, changes, dataDisks } = await withData();
    const refusalOf = async (web1) => {
      tap.calls.length = 0;
      const { code, stdout, stderr } = await apply({ web1 }, '--replace web1');
      expect([code === 0, changes()]).toEqual([false, []]);
      return stdout + stderr;
    };
    const same = withDisks(TWO);
    expect(await refusalOf(withDisks({ ...TWO, data: { size: 5 } }))).toContain('only --update grows a disk');
    expect(await refusalOf(withDisks({ data: TWO.data, logs: { size: 2 } }))).toContain(
      'would get a blank disk',
    );
    expect(await refusalOf({ ...same, clonefrom: 'none' })).toContain("no VM or template 'none'");
    let addition = '';
    tap.rewrite((text) => text.replaceAll('</diskMode>', `$&${addition}`));
    addition = '<sharing>sharingMultiWriter</sharing>';
    expect(await refusalOf(same)).toContain('set up to be shared');
    addition = '<parent><fileName>[LocalDS_0] base/base.vmdk</fileName></parent>';
    expect(await refusalOf(same)).toContain('linked to another disk');
    addition = '';
    await admin.setOption('/DC0/vm/web1', 'SET.guest.toolsRunningStatus', 'guestToolsNotRunning');
    expect(await refusalOf(same)).toContain('cannot be shut down cleanly');
    const file = (await dataDisks('web1'))[0].at('backing.fileName').text;
    await admin.reconfigure(
      '/DC0/vm/golden',
      `<deviceChange><operation>add</operation><device xsi:type="VirtualDisk"><key>-1</key><backing xsi:type="VirtualDiskFlatVer2BackingInfo"><fileName>${file}</fileName><diskMode>persistent</diskMode></backing><controllerKey>202</controllerKey><unitNumber>3</unitNumber><capacityInKB>1</capacityInKB></device></deviceChange>`,
    );
    expect(await refusalOf(same)).toContain('another VM has it attached');
    await act('create_snapshot', 'web1', 'snapshot_name=before');
    expect(await refusalOf(same)).toContain('it has snapshots');
  });

  test('an ordinary destroy keeps the disks that a killed replacement has detached', async () => {
    const { succeed, killAfter, changes, contents } = await withData();
    const nodes = { web1: withDisks(TWO) };
    await killAfter(4, nodes, '--replace web1');
    expect(changes()).toEqual(['ReconfigVM_Task', 'MakeDirectory', 'ShutdownGuest', 'ReconfigVM_Task']);
    await succeed(nodes, '-d');
    await succeed(nodes);
    expect(await contents('web1')).toEqual(BOTH);
  });

  test.each([
    ['cloudctl', false, sized(upTo(12), [5, 9])],
    ['salt-cloud', true, sized(upTo(11), [3])],
  ])(
    'a VM that %s made keeps its data through a kill after any changing call',
    async (_, isUnmarked, counts) => {
      const { admin, succeed, killAfter, fill, contents, stored, text } = await fleet();
      for (const count of counts) {
        const name = `web${count}`;
        const nodes = { [name]: withDisks(TWO) };
        await succeed(nodes);
        await fill(name, 'A', 'B');
        if (isUnmarked) await admin.setOption(`/DC0/vm/${name}`, 'cloudctl.mark', 'none');
        const id = await admin.id(`/DC0/vm/${name}`);
        expect(await killAfter(count, nodes, `--replace ${name}`), `call ${count}`).toBe(true);
        // Once the old VM is gone, a plain run is enough.
        await succeed(nodes, (await admin.id(`/DC0/vm/${name}`)) === id ? `--replace ${name}` : '');
        expect(await admin.id(`/DC0/vm/${name}`)).not.toBe(id);
        expect([await contents(name), await text(name, 'runtime.powerState')]).toEqual([BOTH, 'poweredOn']);
        await succeed(nodes, SETTLED);
        await succeed(nodes, '-d');
        expect(stored()).toEqual([]);
      }
    },
  );
}
