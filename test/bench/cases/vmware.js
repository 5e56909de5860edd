// Listings on a simulated vCenter with 1,000 VMs.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { CLOUDCTL, compare, measure } from '../measure.js';
import { makeSite } from '../site.js';

const COMMANDS = [['-Q'], ['-y', '-a', 'show_instance', 'DC0_C0_RP0_VM500']];

async function show(program, site, args) {
  const sample = await measure([...program, '-c', site, ...args], { home: site });
  if (!sample.stdout.includes('DC0_C0_RP0_VM500') || !sample.stdout.includes('poweredOn'))
    throw new Error(`${program.join(' ')} showed no VM`);
  return sample;
}

export default async function ({ work, saltCloud }) {
  const vcenter = spawn(join(import.meta.dirname, '../../lab/vcenter'), ['-vms', '1000'], {
    env: { ...process.env, TMPDIR: work },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  try {
    const port = Number(/:(\d+)/.exec(String((await once(vcenter.stdout, 'data'))[0]))[1]);
    const vc = {
      driver: 'vmware',
      url: '127.0.0.1',
      port,
      user: 'lab',
      password: 'vc-secret',
      verify_ssl: false,
    };
    const site = makeSite(work, { 'cloud.providers': { vc } });
    for (const args of COMMANDS)
      await compare(`${args.join(' ')}, with 1,000 vSphere VMs`, [
        { name: 'cloudctl', runs: 15, run: () => show(CLOUDCTL, site, args) },
        ...(saltCloud ? [{ name: 'salt-cloud', runs: 3, run: () => show([saltCloud], site, args) }] : []),
      ]);
  } finally {
    vcenter.kill();
    await once(vcenter, 'exit');
  }
}
