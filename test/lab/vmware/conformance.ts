import { describe } from 'vitest';
import * as z from 'zod';
import { vmware } from '../../../drivers/vmware/index.ts';
import { describeDriver } from '../../conformance/suite.ts';
import { fault } from './tap.ts';
import { SOURCES, vcenter } from './vcenter.ts';

/** The suite wants an empty cloud, and there is nothing to clone in one. */
const withoutSources = {
  ...vmware,
  open(provider) {
    const cloud = vmware.open(provider);
    return {
      ...cloud,
      list: async (context) => (await cloud.list(context)).filter(({ name }) => !SOURCES.test(name)),
    };
  },
};

function fixture({ flags, datacenter, vmSettings, driftedSettings, updatedSettings }) {
  return async () => {
    const { site, tap, vc, admin, names, fn } = await vcenter({}, { flags });
    // ESXi has one folder, so there the other place is one that does not exist.
    if (flags.length === 0) await fn('create_folder', `path=/${datacenter}/vm/another`);
    const settings = z.object(vmware.providerSettings).parse(vc);
    return {
      provider: { alias: 'vc', settings, env: {}, cwd: site.dir, home: site.dir, log: () => undefined },
      vmSettings,
      driftedSettings,
      updatedSettings,
      otherPlace: { vmSettings: { folder: 'another' } },
      async changeAddress(name) {
        const path = `/${datacenter}/vm/${name}`;
        await admin.setOption(path, 'SET.guest.toolsRunningStatus', 'guestToolsRunning');
        await admin.setOption(path, 'SET.guest.ipAddress', '192.0.2.77');
        return '192.0.2.77';
      },
      breakListing: () =>
        tap.on('RetrievePropertiesEx', () => fault('SystemError', 'A general system error occurred')),
      leftovers: names,
    };
  };
}

export function conformance() {
  describe('with clones on vCenter', () => {
    describeDriver(
      withoutSources,
      fixture({
        flags: [],
        datacenter: 'DC0',
        vmSettings: { clonefrom: 'template', cluster: 'DC0_C0' },
        driftedSettings: { clonefrom: 'golden', num_cpus: '7' },
        updatedSettings: { num_cpus: '2', annotation: 'changed' },
      }),
    );
  });
  describe('with empty VMs on ESXi', () => {
    describeDriver(
      vmware,
      fixture({
        flags: ['-esx'],
        datacenter: 'ha-datacenter',
        vmSettings: { image: 'otherGuest64', datastore: 'LocalDS_0' },
        driftedSettings: { image: 'centos64Guest', memory: '7GB' },
        updatedSettings: { annotation: 'changed', extra_config: new Map([['guestinfo.role', 'db']]) },
      }),
    );
  });
}
