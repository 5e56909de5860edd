// Whole bootstraps of lab hosts, beside the floor. Needs root.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { CLOUDCTL, compare, measure } from '../measure.js';
import { makeSite } from '../site.js';

const HOSTS = join(import.meta.dirname, '../../lab/hosts');

export default async function ({ work }) {
  const lab = join(work, 'lab');
  const key = join(lab, 'id_ed25519');
  const through = [HOSTS, 'run', lab];
  async function deploy(addresses) {
    const site = makeSite(work, {
      'cloud.providers': { metal: { driver: 'saltify' } },
      'cloud.profiles': {
        box: { provider: 'metal', key_filename: key, script: 'trivial', minion: { master: 'salt' } },
      },
      'site.map': { box: addresses.map((address, index) => ({ [`node${index}`]: { ssh_host: address } })) },
      trivial: '#!/bin/sh\ntrue\n',
    });
    const sample = await measure([...CLOUDCTL, '-c', site, '-m', 'site.map', '-y', '-P'], {
      home: site,
      through,
    });
    if (readdirSync(join(site, 'pki_dir/minions')).length !== addresses.length)
      throw new Error('hosts were left out');
    return sample;
  }
  try {
    execFileSync(HOSTS, ['up', lab, '20'], { stdio: 'ignore' });
    const addresses = Array.from({ length: 20 }, (_, index) => `198.18.0.${11 + index}`);
    const floor = [process.execPath, join(import.meta.dirname, '../floor.js'), key, ...addresses];
    await compare('20 hosts', [
      { name: 'the floor', runs: 9, run: () => measure(floor, { home: work, through }) },
      { name: 'cloudctl', runs: 9, run: () => deploy(addresses) },
    ]);
  } finally {
    execFileSync(HOSTS, ['down', lab]);
  }
}
