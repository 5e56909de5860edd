// The least that a bootstrap can cost: one RSA key, one login and one command for each host.
import { generateKeyPair } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import ssh2 from 'ssh2';

const [keyFile, ...hosts] = process.argv.slice(2);
const privateKey = readFileSync(keyFile);

async function runCommand(host) {
  const client = new ssh2.Client().connect({ host, username: 'root', privateKey }).setNoDelay(true);
  await once(client, 'ready');
  const channel = await promisify(client.exec.bind(client))('true');
  await once(channel.resume(), 'close');
  client.end();
}

await Promise.all(
  hosts.flatMap((host) => [promisify(generateKeyPair)('rsa', { modulusLength: 2048 }), runCommand(host)]),
);
