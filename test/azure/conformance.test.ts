import { readFileSync } from 'node:fs';
import * as z from 'zod';
import { azurearm } from '../../drivers/azurearm/index.ts';
import { describeDriver } from '../conformance/suite.ts';
import { azure, CLEAN_UP, UBUNTU, WINDOWS } from './bench.ts';

describeDriver(azurearm, async () => {
  const { sim, az, directory } = await azure();
  const settings = z.object(azurearm.providerSettings).parse(az);
  return {
    provider: {
      alias: 'az',
      driverName: 'azurearm',
      settings,
      env: {},
      cwd: directory,
      home: directory,
      log: () => undefined,
    },
    vmSettings: {
      image: UBUNTU,
      size: 'Standard_B2s_v2',
      resource_group: 'sandbox',
      network: 'vnet',
      subnet: 'default',
      allocate_public_ip: true,
      allow_ssh_from: '127.0.0.0/8',
      volumes: [{}],
      ...CLEAN_UP,
    },
    driftedSettings: { size: 'Standard_D2s_v5', image: WINDOWS },
    updatedSettings: {
      size: 'Standard_D2s_v5',
      tags: { env: 'prod' },
      volumes: [{ size: 200 }, { size: 8 }],
    },
    otherPlace: { vmSettings: { resource_group: 'another' } },
    login: {
      wanted: true,
      username: 'azureuser',
      publicKey: readFileSync(`${directory}/login_key.pub`, 'utf8').trim(),
      port: 22,
      address: 'any',
    },
    breakListing: () =>
      sim.inject({ method: 'GET', path: /virtualMachines/, failure: 'AuthorizationFailed', times: 100 }),
    leftovers: () => sim.ids(),
  };
});
