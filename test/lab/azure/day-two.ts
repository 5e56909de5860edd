// A bench for the updates and replacements of one node, `a`.
import { rmSync } from 'node:fs';
import { expect } from 'vitest';
import { azure, CLEAN_UP } from '../../azure/bench.ts';

export const APPLY = '-m site.map -y';
export const NO_DRIFT = '-m site.map --plan --detailed-exitcode';

export function manyTags(count) {
  return Object.fromEntries(Array.from({ length: count }, (_, n) => [`tag${n}`, 'x']));
}

/** All cleanup is on, and every run starts with an empty cache. */
export async function dayTwo(options = {}) {
  let stop;
  const onAnswer = (request) =>
    request.method !== 'GET' && request.path.startsWith('/subscriptions') && stop?.at(request)
      ? new Promise(() => stop.reached())
      : undefined;
  const bench = await azure({ ...CLEAN_UP, cleanup_interfaces: true }, { ...options, onAnswer });
  const { site, sim, id, seed, writes } = bench;
  const setNode = (settings) => site.write({ 'site.map': { vm: { a: settings } } });
  const call = (command) => {
    rmSync(site.path('cache'), { recursive: true, force: true });
    return site.call(command);
  };
  const succeed = async (...commands) => {
    for (const command of commands) {
      const { code, stdout, stderr } = await call(command);
      expect(code, `${command}: ${stdout}${stderr}`).toBe(0);
    }
  };
  const vm = () => sim.get(id('vm', 'a'));
  const disk = (name) => sim.get(id('disk', name));
  return {
    ...bench,
    setNode,
    call,
    succeed,
    vm,
    disk,
    make: (settings) => (setNode(settings), succeed(APPLY)),
    power: async () => (await sim.call('GET', id('vm', 'a/instanceView'))).statuses[1].code.split('/')[1],
    /** Each data disk of the VM, by what tells it from a later one of the same name. */
    attached: () =>
      vm().properties.storageProfile.dataDisks.map(({ name }) => [name, disk(name).properties.uniqueId]),
    /** Runs bin/cloudctl, and kills it once a write that `at` picks has taken effect. Resolves to whether one did. */
    kill: async (command, at) => {
      const held = new Promise((reached) => (stop = { at, reached }));
      const { child, done } = site.start(command);
      await Promise.race([held, done]);
      child.kill('SIGKILL');
      const { code } = await done;
      stop = undefined;
      expect([0, 'SIGKILL']).toContain(code);
      return code === 'SIGKILL';
    },
    /** What a command prints that must fail before any change. */
    refusal: async (command) => {
      const before = writes().length;
      const { code, stdout, stderr } = await call(command);
      expect([code === 0, writes().slice(before)], stdout).toEqual([false, []]);
      return stdout + stderr;
    },
    /** A VM as salt-cloud would have left it, with an address and one data disk. */
    seedSaltVm: async (tags) => {
      await seed.ip('a-iface0-ip');
      await seed.vm('a', { ip: 'a-iface0-ip' });
      const dataDisks = [{ name: 'a-datadisk0', lun: 0, createOption: 'Empty', diskSizeGB: 8 }];
      await sim.call('PATCH', id('vm', 'a'), { tags, properties: { storageProfile: { dataDisks } } });
    },
  };
}

/** Picks the write with this number. */
export function nthWrite(number) {
  let seen = 0;
  return () => ++seen === number;
}
