import { expect, test } from 'vitest';
import { sized } from '../size.ts';
import { fleet, withDisks } from './fleet.ts';
import { fault } from './tap.ts';

const SETTLED = '--plan --detailed-exitcode';
const POWER = 'runtime.powerState';

export function updating() {
  test('hot-add, notes, options and disks are changed while the VM runs', async () => {
    const { tap, admin, succeed, fill, contents, text } = await fleet({
      cpu_hot_add: true,
      mem_hot_add: true,
    });
    await succeed({ web1: withDisks({ a: { size: 1 }, b: { size: 2 } }, { memory: 64, annotation: 'web' }) });
    await fill('web1', 'A', 'B');
    await admin.reconfigure('/DC0/vm/web1', '<annotation>web\nLast backup: today</annotation>');
    const id = await admin.id('/DC0/vm/web1');
    const web1 = {
      num_cpus: 2,
      memory: 128,
      annotation: 'shop',
      extra_config: { 'guestinfo.role': 'shop' },
      devices: { disk: { a: { size: 2 }, b: { size: 3 }, c: { size: 1, thin_provision: true } } },
    };
    const { steps } = await succeed({ web1 }, '--update --plan');
    expect(JSON.stringify(steps)).not.toContain('"fix":"restart"');
    await succeed({ web1 }, '--update');
    await succeed({ web1 }, SETTLED);
    expect([await admin.id('/DC0/vm/web1'), tap.count('ShutdownGuest')]).toEqual([id, 0]);
    expect(await contents('web1')).toEqual(['2 A', '3 B', '1']);
    expect(await text('web1', 'config.annotation')).toBe('shop\nLast backup: today');
  });

  test('without hot-add a VM is restarted, even if the change fails, and a stopped one stays stopped', async () => {
    const { tap, apply, succeed, act, text } = await fleet();
    await succeed({ web1: {}, web2: {} });
    await act('stop', 'web2');
    let isRefused = true;
    tap.on('ReconfigVM_Task', ({ args, forward }) =>
      isRefused && args.spec.numCPUs ? fault('InvalidArgument', 'Too many CPUs') : forward(),
    );
    const larger = { num_cpus: 4, cores_per_socket: 2, nested_hv: true };
    expect((await apply({ web1: larger }, '--update')).code).toBe(1);
    expect([tap.count('ShutdownGuest'), await text('web1', POWER)]).toEqual([1, 'poweredOn']);
    isRefused = false;
    await succeed({ web1: larger, web2: larger }, '--update');
    const stateOf = async (name) => [await text(name, 'config.hardware.numCPU'), await text(name, POWER)];
    expect([await stateOf('web1'), await stateOf('web2')]).toEqual([
      ['4', 'poweredOn'],
      ['4', 'poweredOff'],
    ]);
  });

  test('what an update cannot do is refused before any change', async () => {
    const { tap, admin, apply, succeed, act, changes } = await fleet();
    await succeed({ web1: withDisks({ data: { size: 2 } }) });
    const refusalOf = async (web1) => {
      tap.calls.length = 0;
      const { code, stdout, stderr } = await apply({ web1 }, '--update');
      expect([code === 0, changes()]).toEqual([false, []]);
      return stdout + stderr;
    };
    expect(await refusalOf(withDisks({ data: { size: 1 } }))).toContain('a disk is never shrunk');
    expect(await refusalOf(withDisks({ logs: { size: 1, datastore: 'none' } }))).toContain(
      "no datastore 'none'",
    );
    expect(await refusalOf({ cores_per_socket: 2 })).toContain('do not fill sockets');
    await admin.setOption('/DC0/vm/web1', 'SET.guest.toolsRunningStatus', 'guestToolsNotRunning');
    expect(await refusalOf({ num_cpus: 2 })).toContain('cannot be shut down cleanly');
    await act('create_snapshot', 'web1', 'snapshot_name=before');
    expect(await refusalOf(withDisks({ data: { size: 3 } }))).toContain('a VM that has snapshots');
  });

  test('a VM that salt-cloud made has its disk grown, and gets another on a new controller', async () => {
    const { admin, succeed, fill, dataDisks, stored } = await fleet();
    await succeed({ web1: withDisks({ 'Hard disk 2': { size: 1 } }) });
    await admin.setOption('/DC0/vm/web1', 'cloudctl.mark', 'none');
    await fill('web1', 'A');
    const disk = { 'Hard disk 2': { size: 4 }, logs: { size: 2, controller: 'SCSI controller 1' } };
    const web1 = { devices: { disk, scsi: { 'SCSI controller 1': { type: 'paravirtual' } } } };
    await succeed({ web1 }, '--update');
    await succeed({ web1 }, SETTLED);
    expect([(await dataDisks('web1'))[0].at('capacityInKB').number, stored()]).toEqual([4 * 2 ** 20, ['A']]);
  });

  test('an update that is killed after any changing call is finished by the same command', async () => {
    const { succeed, killAfter, fill, contents, text } = await fleet();
    for (const count of sized([1, 2, 3, 4, 5], [2, 3])) {
      const name = `web${count}`;
      await succeed({ [name]: withDisks({ a: { size: 1 } }) });
      await fill(name, 'A');
      const nodes = { [name]: withDisks({ a: { size: 2 }, b: { size: 1 } }, { num_cpus: 2 }) };
      expect(await killAfter(count, nodes, '--update')).toBe(true);
      await succeed(nodes, '--update');
      await succeed(nodes, SETTLED);
      expect([await contents(name), await text(name, POWER)]).toEqual([['2 A', '1'], 'poweredOn']);
    }
  });
}
