import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { saltify } from '../../drivers/saltify/index.ts';
import { failing, MemoryCloud } from '../support/memory-cloud.ts';
import { temporaryDirectory } from '../support/site.ts';
import { describeDriver } from './suite.ts';

// What saltify's commands do to a host is tested in the lab. Here they are never run.
describeDriver(saltify, () => {
  const directory = temporaryDirectory();
  const files = () => readdirSync(directory, { recursive: true }).filter((name) => name.endsWith('.json'));
  return {
    provider: {
      alias: 'metal',
      aliases: ['metal'],
      profiles: [],
      settings: {},
      directories: { cache: join(directory, 'cache'), besideKeys: join(directory, 'pki') },
    },
    vmSettings: {},
    guest: { run: async () => ({ status: 0, lines: [] }) },
    breakListing: () => writeFileSync(join(directory, files()[0]), '{'),
    leftovers: files,
  };
});

// The core's own tests stand on this one, so it must behave as a real driver has to.
let cloud = new MemoryCloud();
describeDriver({ ...cloud.driver, open: (provider) => cloud.driver.open(provider) }, () => {
  cloud = new MemoryCloud();
  return {
    provider: { alias: 'sky', settings: { account: 'main' } },
    vmSettings: { image: 'debian' },
    breakListing: () => (cloud.on = { list: failing('outage'), find: failing('outage') }),
    leftovers: () => [...cloud.names, ...cloud.nics],
  };
});
