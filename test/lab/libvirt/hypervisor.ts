// The real libvirt of test/lab/guests, with virsh as the witness.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll } from 'vitest';
import { Site } from '../../support/site.ts';
import { execute } from '../lab.ts';

const GUESTS = join(import.meta.dirname, '..', 'guests');
export const POOL = '/var/lib/libvirt/images';

/** A domain with this image starts in a moment, and its BIOS then waits for ever. Nothing waits for its address. */
export const IDLE = {
  image: 'blank.qcow2',
  memory: 32,
  deploy: false,
  ssh_host: '127.0.0.1',
  shutdown_timeout: 0.1,
};

const linesOf = (text) => text.split('\n').filter(Boolean);

/** Starts a hypervisor for one test file. Unless told to `keep` them, it removes what each test has left. */
export function useHypervisor({ keep = false } = {}) {
  let own;
  const lab = {
    dir: '',
    get key() {
      return join(lab.dir, 'id_ed25519');
    },
    get socket() {
      return join(lab.dir, 'socket');
    },
    inside: () => [GUESTS, 'run', lab.dir],
    run: (words, input) => execute(GUESTS, ['run', lab.dir, ...words], input),
    virsh: async (...words) => (await lab.run(['virsh', '-q', ...words])).trim(),
    /** Makes guest 1, 2 and so on from the lab's own seed, without cloudctl. */
    startGuest: (number) => execute(GUESTS, ['start', lab.dir, String(number)]),
    domains: async () => linesOf(await lab.virsh('list', '--all', '--name')).toSorted(),
    /** The files themselves, whether or not libvirt knows of them. */
    files: async () => linesOf(await lab.run(['ls', POOL])),
    /** All that was not there at the start, with random parts left off. */
    async added() {
      const all = [...(await lab.domains()), ...(await lab.files())];
      const missing = own.filter((name) => !all.includes(name)).map((name) => `MISSING ${name}`);
      return [...missing, ...all.filter((name) => !own.includes(name))]
        .map((name) => name.replace(/-[\da-f]{8}(?=[-.])|\.cloudctl-[\da-f]*/, ''))
        .toSorted();
    },
    /** A site whose CLI reaches the daemon through its socket, and so has no way to a guest. */
    site(profile = {}, files = {}) {
      return new Site({
        'cloud.conf.d/10-tests.conf': { output: 'json' },
        'cloud.providers': { kvm: { driver: 'libvirt', url: `qemu:///system?socket=${lab.socket}` } },
        'cloud.profiles': { box: { provider: 'kvm', ...IDLE, ...profile } },
        ...files,
      });
    },
    /** A site whose CLI runs in the lab. */
    siteInside(profiles, files = {}, url = 'qemu:///system') {
      const site = lab.site(
        {},
        { 'cloud.providers': { kvm: { driver: 'libvirt', url } }, 'cloud.profiles': profiles, ...files },
      );
      site.wrapper = lab.inside();
      return site;
    },
  };
  beforeAll(async () => {
    lab.dir = mkdtempSync(join(tmpdir(), 'cloudctl-guests-'));
    await execute(GUESTS, ['up', lab.dir]);
    await lab.virsh('vol-create-as', 'default', 'blank.qcow2', '16M', '--format', 'qcow2');
    own = [...(await lab.domains()), ...(await lab.files())];
  });
  afterEach(async () => {
    if (keep) return;
    const extra = (names) => names.filter((name) => !own.includes(name));
    for (const name of extra(await lab.domains())) await lab.virsh(`destroy ${name}; undefine ${name}`);
    await lab.run(['rm', '-f', '--', ...extra(await lab.files()).map((name) => join(POOL, name))]);
    await lab.virsh('pool-refresh', 'default');
  });
  afterAll(async () => {
    await execute(GUESTS, ['down', lab.dir]);
    rmSync(lab.dir, { recursive: true, force: true });
  });
  return lab;
}

/** Defines a domain that is shut off, with these disks. Each is a volume's name, or its whole XML. */
export async function defineDomain(lab, name, disks, more = '', machine = 'pc') {
  const diskXml = (disk, index) =>
    disk.startsWith('<')
      ? disk
      : `<disk type='file'><driver type='${disk.endsWith('.raw') ? 'raw' : 'qcow2'}'/><source file='${POOL}/${disk}'/><target dev='vd${'abcd'[index]}'/></disk>`;
  const xml = `<domain type='qemu'><name>${name}</name>${more}<memory unit='MiB'>32</memory><os><type machine='${machine}'>hvm</type></os>
    <features><acpi/></features><devices>${disks.map(diskXml).join('')}</devices></domain>`;
  await lab.run(['sh', '-c', 'cat | virsh -q define /dev/stdin'], xml);
}

/** Makes a volume of 16 MiB whose first bytes have this value. */
export async function makeVolume(lab, name, value = 0) {
  const format = name.endsWith('.raw') ? 'raw' : 'qcow2';
  await lab.virsh('vol-create-as', 'default', name, '16M', '--format', format);
  await fill(lab, name, value);
}

export function fill(lab, name, value) {
  return lab.run([
    'qemu-io',
    '-f',
    name.endsWith('.raw') ? 'raw' : 'qcow2',
    '-c',
    `write -P ${value} 0 512`,
    join(POOL, name),
  ]);
}

/** The first byte that a guest would read from a volume. */
export async function firstByte(lab, name) {
  return parseInt(
    (await lab.run(['qemu-io', '-r', '-U', '-c', 'read -v 0 1', join(POOL, name)])).split(/\s+/)[1],
    16,
  );
}

export async function fileLike(lab, pattern) {
  return (await lab.files()).find((name) => pattern.test(name));
}
