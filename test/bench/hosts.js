// Lab hosts, and the ways to bootstrap them that the cases compare. Needs root.
import { execFileSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { measure } from './measure.js';
import { makeSite } from './site.js';

export const HOSTS = join(import.meta.dirname, '../lab/hosts');
const TRIVIAL = '#!/bin/sh\ntrue\n';

class Lab {
  constructor(work) {
    this.work = work;
    this.dir = join(work, 'lab');
    this.key = join(this.dir, 'id_ed25519');
    /** The words that run a command where it can reach the hosts. */
    this.through = [HOSTS, 'run', this.dir];
  }

  floor(count) {
    const command = [process.execPath, join(import.meta.dirname, 'floor.js'), this.key, ...addresses(count)];
    return measure(command, { home: this.work, through: this.through });
  }

  /** With cloudctl or salt-cloud, and with `settings` added to the profile. */
  map(program, count, settings = {}, through = this.through) {
    const site = makeSite(this.work, {
      'cloud.providers': { metal: { driver: 'saltify' } },
      'site.map': {
        box: addresses(count).map((address, index) => ({ [`node${index}`]: { ssh_host: address } })),
      },
      trivial: TRIVIAL,
    });
    const box = {
      provider: 'metal',
      key_filename: this.key,
      script: join(site, 'trivial'),
      minion: { master: 'salt' },
    };
    writeFileSync(join(site, 'cloud.profiles'), JSON.stringify({ box: { ...box, ...settings } }));
    const args = ['-c', site, '-m', join(site, 'site.map'), '-y', ...(count > 1 ? ['-P'] : [])];
    return accepting(count, site, measure([...program, ...args], { home: site, through }));
  }

  /** With pipelining, no facts, and as many forks as cloudctl has VMs in flight. */
  ansible(count) {
    const site = makeSite(this.work, {
      inventory: addresses(count)
        .map((address, index) => `node${index} ansible_host=${address}\n`)
        .join(''),
      trivial: TRIVIAL,
    });
    const command = ['ansible-playbook', '-i', 'inventory', '-f', '64', '-u', 'root', '--key-file', this.key];
    const env = {
      ANSIBLE_PIPELINING: 'true',
      ANSIBLE_HOST_KEY_CHECKING: 'false',
      ANSIBLE_SSH_COMMON_ARGS: '-o UserKnownHostsFile=/dev/null',
      ANSIBLE_PYTHON_INTERPRETER: '/usr/bin/python3',
      ANSIBLE_HOME: join(site, 'ansible'),
      ANSIBLE_TIMEOUT: '120',
    };
    const playbook = join(import.meta.dirname, 'playbook.yaml');
    return accepting(
      count,
      site,
      measure([...command, playbook], { home: site, env, through: this.through }),
    );
  }
}

const addresses = (count) => Array.from({ length: count }, (_, index) => `198.18.0.${11 + index}`);

async function accepting(count, site, running) {
  const sample = await running;
  if (readdirSync(join(site, 'pki_dir/minions')).length !== count)
    throw new Error(`hosts were left out:\n${sample.stdout}`);
  return sample;
}

export async function withHosts(work, count, use) {
  const lab = new Lab(work);
  try {
    execFileSync(HOSTS, ['up', lab.dir, String(count)], { stdio: 'ignore' });
    await use(lab);
  } finally {
    execFileSync(HOSTS, ['down', lab.dir]);
  }
}
