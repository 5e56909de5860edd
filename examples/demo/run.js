// Applies config/site.map in parallel, through bin/cloudctl, to throw-away hosts on loopback.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { makeLoginKey, startHost } from './hosts.js';

const NODES = ['db1', 'web1', 'web2', 'web3'];
const cli = join(import.meta.dirname, '..', '..', 'bin', 'cloudctl');
const work = mkdtempSync(join(tmpdir(), 'cloudctl-demo-'));

async function cloudctl(comment, ...args) {
  console.log(`\n# ${comment}\n$ cloudctl ${args.join(' ')}`);
  const env = { PATH: process.env.PATH, HOME: work, SALT_CONFIG_DIR: work };
  const [status] = await once(
    spawn(process.execPath, [cli, ...args], { cwd: work, env, stdio: 'inherit' }),
    'close',
  );
  if (status !== 0) throw new Error(`cloudctl exited with status ${status}`);
}

// Ctrl-C reaches cloudctl too. Once that has stopped, the cleanup below still runs.
process.on('SIGINT', () => undefined);
const hosts = [];
try {
  cpSync(join(import.meta.dirname, 'config'), work, { recursive: true });
  for (const directory of ['state', '.ssh']) mkdirSync(join(work, directory));
  const key = makeLoginKey(join(work, 'state', 'login_key'));
  for (const name of NODES) hosts.push(await startHost(join(work, 'hosts', name), key));
  const entries = hosts.map(
    ({ port }, index) => `Host ${NODES[index]}\n  HostName 127.0.0.1\n  Port ${port}\n`,
  );
  writeFileSync(join(work, '.ssh', 'config'), entries.join(''));

  await cloudctl('Deploy the map: db1 first, then the web nodes at once.', '-m', 'site.map', '-P', '-y');
  await cloudctl('A second run finds nothing to do.', '-m', 'site.map', '-P', '-y', '--out', 'yaml');
  await cloudctl(
    'Destroy it, in reverse, and remove its keys.',
    '-d',
    '-m',
    'site.map',
    '-P',
    '-y',
    '--out',
    'yaml',
  );
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await Promise.all(hosts.map((host) => host.stop()));
  rmSync(work, { recursive: true, force: true });
}
