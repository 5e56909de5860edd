// The SSH hosts behind the simulator's VMs, all on one port.
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { startHost } from '../demo/hosts.js';

async function listen(address) {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(0, address), 'listening');
  return { port: server.address().port, stop: () => new Promise((resolve) => server.close(resolve)) };
}

/** Linux answers on all of 127.0.0.0/8; macOS only on 127.0.0.1. */
export async function hasWholeLoopback() {
  const trial = await listen('127.1.0.4').catch(() => undefined);
  await trial?.stop();
  return trial !== undefined;
}

/** With one address nothing tells the VMs apart, so one host stands for them all. */
export async function startSharedHost(directory, loginKey) {
  const { port, stop } = await startHost(join(directory, 'shared'), loginKey);
  return { port, stop, boot: () => undefined, discard: () => undefined };
}

export async function startFleet(directory, loginKey) {
  // Holding the port on 127.0.0.1 keeps another sandbox, whose VMs have the same addresses, from choosing it.
  const { port, stop: releasePort } = await listen('127.0.0.1');
  const hosts = new Map();

  async function shutDown(vm) {
    const starting = hosts.get(vm);
    hosts.delete(vm);
    await (await starting?.catch(() => undefined))?.stop();
  }

  return {
    port,
    async boot(vm, addresses) {
      hosts.set(vm, startHost(join(directory, vm.name), loginKey, port, addresses));
      await hosts.get(vm);
    },
    async discard(vm) {
      await shutDown(vm);
      // VMs of one name in different groups share a home.
      if (![...hosts.keys()].some(({ name }) => name === vm.name))
        rmSync(join(directory, vm.name), { recursive: true, force: true, maxRetries: 3 });
    },
    async stop() {
      await Promise.all([...hosts.keys()].map(shutDown));
      await releasePort();
    },
  };
}
