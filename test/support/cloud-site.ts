import { onTestFinished } from 'vitest';
import { makeLoginKey, startHost } from '../../examples/demo/hosts.js';
import { MemoryCloud } from './memory-cloud.ts';
import { Site } from './site.ts';

/** A site with provider `sky` on a cloud in memory, and profile `vm`, which does not deploy. */
export function cloudSite(files = {}, cloud = new MemoryCloud()) {
  const site = new Site({
    'cloud.conf.d/10-tests.conf': { output: 'json' },
    'cloud.providers': { sky: { driver: 'memory' } },
    'cloud.profiles': { vm: { provider: 'sky', image: 'debian', deploy: false } },
    ...files,
  });
  site.drivers = cloud.catalog;
  return { cloud, site };
}

/** Keeps a copy of the upload under its minion's id, and fails if the file `fail-ID` exists. */
const KEEP_UPLOAD = `#!/bin/sh
# bootstrap-salt
id=$(sed -n 's/^id: //p' "$2/minion")
rm -rf "got-$id"; cp -R "$2" "got-$id"; echo "$@" >"got-$id/args"
while [ -e "hold-$id" ]; do echo holding; sleep 0.1; done
[ ! -e "fail-$id" ] || { echo 'E: Could not get lock /var/lib/dpkg/lock-frontend'; exit 100; }
`;

/** The same, with a loopback SSH host behind every VM, and a profile `vm` that deploys to it. */
export async function deployingSite(profile = {}, files = {}, cloud = new MemoryCloud()) {
  const { site } = cloudSite({ 'cloud.deploy.d/keep.sh': KEEP_UPLOAD, ...files }, cloud);
  const loginKey = makeLoginKey(site.path('login_key'));
  const host = await startHost(site.path('host'), loginKey);
  onTestFinished(() => host.stop());
  const vm = {
    provider: 'sky',
    image: 'debian',
    script: 'keep',
    ssh_port: host.port,
    key_filename: 'login_key',
    tmp_dir: site.path('uploads/t'),
    cloud_init_timeout: 0,
    minion: { master: 'salt.example.test' },
    ...profile,
  };
  site.write({ 'cloud.profiles': { vm } });
  return { cloud, site, host, loginKey, vm };
}

/** The same, with a provider whose driver bin/cloudctl can load in place of the cloud in memory. */
export async function siteOn(provider, profile = {}, files = {}) {
  const made = await deployingSite(profile, files);
  const { image: _none, ...vm } = made.vm;
  made.site.write({ 'cloud.providers': { sky: provider }, 'cloud.profiles': { vm } });
  return made;
}
