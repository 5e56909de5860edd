import { expect } from 'vitest';
import { IDLE } from './hypervisor.ts';
import { relay } from './relay.ts';

/** A site with the map `site.map`, whose profile a test changes. `calls` has the changing calls of its last command. */
export async function changingSite(lab, profile, { nodes = ['web1'], obeys = true } = {}) {
  const way = await relay(lab, { obeys });
  const site = lab.site(
    {},
    { 'cloud.providers': { kvm: { driver: 'libvirt', url: way.url } }, 'site.map': { box: nodes } },
  );
  const box = { provider: 'kvm', ...IDLE, ...(obeys && { shutdown_timeout: 30 }) };
  const self = {
    site,
    way,
    calls: [],
    change(settings) {
      site.write({ 'cloud.profiles': { box: { ...box, ...profile, ...settings } } });
      return self;
    },
    async run(flags, code = 0) {
      self.calls = [];
      way.onChange = (change) => {
        if (change !== 'set mark') self.calls.push(change);
      };
      const result = await site.call(`-m site.map ${flags}`);
      expect(result.code, result.stdout + result.stderr).toBe(code);
      return result;
    },
    /** Resolves to the output of a command that fails and changes nothing. */
    async refused(flags) {
      const { stdout } = await self.run(flags, 1);
      expect(self.calls).toEqual([]);
      return stdout;
    },
    hasNoDrift: () => self.run('--plan --detailed-exitcode'),
  };
  return self.change({});
}
