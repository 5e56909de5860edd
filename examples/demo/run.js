// The whole job, through bin/cloudctl, on the sandbox: a simulated Azure with throw-away SSH hosts on loopback.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startSandbox } from '../sandbox/sandbox.js';

const cli = join(import.meta.dirname, '..', '..', 'bin', 'cloudctl');
const work = mkdtempSync(join(tmpdir(), 'cloudctl-demo-'));

async function cloudctl(comment, command) {
  console.log(`\n# ${comment}\n$ cloudctl ${command}`);
  const env = { PATH: process.env.PATH, HOME: work, SALT_CONFIG_DIR: work };
  const [status] = await once(
    spawn(process.execPath, [cli, ...command.split(' ')], { cwd: work, env, stdio: 'inherit' }),
    'close',
  );
  if (status !== 0) throw new Error(`cloudctl exited with status ${status}`);
}

// Ctrl-C reaches cloudctl too. Once that has stopped, the cleanup below still runs.
process.on('SIGINT', () => undefined);
let sandbox;
try {
  sandbox = await startSandbox(work, { addressDelaySeconds: 0.5, nicReservedSeconds: 0 });
  await cloudctl(
    'Create and bootstrap the map: db1 first, then the web nodes at once. The full result is long, so it goes to a file.',
    '-m site.map -P -y --out-file result',
  );
  await cloudctl('List the VMs.', '-Q --out yaml');
  await cloudctl('A second run finds nothing to do.', '-m site.map -P -y --out yaml');
  await cloudctl(
    'Destroy them in reverse order, with their disks, addresses and keys.',
    '-d -m site.map -P -y --out-file result',
  );
  console.log(
    `\n# ${sandbox.sim.ids().length} resources are left. To try your own commands: npm run sandbox -- DIR`,
  );
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await sandbox?.stop();
  rmSync(work, { recursive: true, force: true });
}
