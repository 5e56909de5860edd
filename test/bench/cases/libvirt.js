// From the command to a bootstrapped guest that really boots, beside a script of virsh and ssh.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLOUDCTL, compare, measure, target } from '../measure.js';
import { makeSite } from '../site.js';

const GUESTS = join(import.meta.dirname, '../../lab/guests');
const RUNS = 5;

/** The lab's own guests have a plainer processor, no screen and a disk that ignores flushes, and so boot faster. */
const SAME_HARDWARE = `s|<devices>|<cpu mode='maximum'/>&<video><model type='vga'/></video>|; s/ cache='unsafe'//; /memballoon/d`;

/** It makes a guest with the same hardware, and waits for cloud-init, as cloudctl does. It makes no key. */
const BY_HAND = `set -e
mkdir -p seed
printf 'instance-id: floor\\nlocal-hostname: floor\\n' >seed/meta-data
printf '#cloud-config\\ndisable_root: false\\nssh_authorized_keys: ["%s"]\\n' "$(cat "$1/id_ed25519.pub")" >seed/user-data
genisoimage -quiet -joliet -volid cidata -output /var/lib/libvirt/images/floor-seed.iso seed
virsh -q vol-create-as default floor.qcow2 10G --format qcow2 --backing-vol debian-12.qcow2 --backing-vol-format qcow2
sed "s/@NAME@/floor/; /@MAC@/d; ${SAME_HARDWARE}" "$2.d/domain.xml" | virsh -q define /dev/stdin
virsh -q start floor
until address=$(virsh -q domifaddr floor | grep -oP '[0-9.]+(?=/)'); do sleep 0.2; done
until ssh -oBatchMode=yes "root@$address" 'until [ -e /run/cloud-init/result.json ]; do sleep 0.2; done; sh' <../nothing.sh
do sleep 0.2; done`;

const REMOVE =
  'destroy floor; undefine floor; pool-refresh default; vol-delete floor.qcow2 default; vol-delete floor-seed.iso default';

export default async function ({ work }) {
  const lab = join(work, 'lab');
  const box = {
    provider: 'kvm',
    image: 'debian-12.qcow2',
    memory: 384,
    key_filename: join(lab, 'id_ed25519'),
    script: join(work, 'nothing.sh'),
  };
  const site = makeSite(work, {
    'cloud.providers': { kvm: { driver: 'libvirt', url: 'qemu:///system' } },
    'cloud.profiles': { box },
  });
  writeFileSync(box.script, '#!/bin/sh\necho bootstrapped\n');
  const inLab = { home: site, through: [GUESTS, 'run', lab] };
  const timed = (command, cleanUp) => async () => {
    const sample = await measure(command, inLab);
    if (!(sample.stdout + sample.stderr).includes('bootstrapped')) throw new Error('the script did not run');
    await measure(cleanUp, inLab);
    return sample;
  };
  const cloudctl = (...words) => [...CLOUDCTL, '-c', site, '-y', ...words];
  execFileSync(GUESTS, ['up', lab]);
  try {
    const rows = await compare('One libvirt guest, from power-on', [
      {
        name: 'virsh and ssh',
        runs: RUNS,
        run: timed(['sh', '-c', BY_HAND, 'sh', lab, GUESTS], ['virsh', REMOVE]),
      },
      { name: 'cloudctl', runs: RUNS, run: timed(cloudctl('-p', 'box', 'web1'), cloudctl('-d', 'web1')) },
    ]);
    target('times the script', rows.cloudctl.seconds / rows['virsh and ssh'].seconds, { atMost: 1.1 });
  } finally {
    execFileSync(GUESTS, ['down', lab]);
  }
}
