// npm run sandbox -- DIR: runs a simulated Azure until it is stopped, with a configuration for it in DIR.
import { join, resolve } from 'node:path';
import { startSandbox } from './sandbox.js';

const [name, ...extra] = process.argv.slice(2);
if (!name || name.startsWith('-') || extra.length > 0) {
  console.error('Usage: npm run sandbox -- DIR');
  process.exit(2);
}

// npm runs a script in the package's directory, and says in INIT_CWD where it was called from.
const dir = resolve(process.env.INIT_CWD ?? '.', name);
const stopped = new Promise((done) => process.on('SIGINT', done).on('SIGTERM', done));
const options = { operationSeconds: 1, addressDelaySeconds: 1, nicReservedSeconds: 5, limits: true };
const sandbox = await startSandbox(dir, options).catch((error) => {
  console.error(error.message);
  process.exit(1);
});

const quote = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const cloudctl = `bin/cloudctl -c ${quote(dir)}`;
const map = quote(join(dir, 'site.map'));
console.error(`A simulated Azure is at ${sandbox.sim.url}. In another terminal, try:

  ${cloudctl} -p sandbox-vm vm1
  ${cloudctl} -m ${map} -P
  ${cloudctl} -Q
  ${cloudctl} -d -m ${map} -P

${join(dir, 'resources.json')} lists what exists. Ctrl-C stops the sandbox, and its VMs are lost.
Its VMs run commands on this machine, as you: give them harmless scripts only.
`);
console.log('sandbox ready');

await stopped;
await sandbox.stop();
