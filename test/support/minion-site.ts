import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { startHost } from '../../examples/demo/hosts.js';
import { deployingSite } from './cloud-site.ts';

/** Like bootstrap-salt.sh, it keeps the files that it finds unless given -F, and fails on a service that is disabled. */
export const INSTALL_MINION = `#!/bin/sh
# bootstrap-salt
echo "script $*" | sed "s|-c $2||; s/ *$//; s/  */ /g" >>~/runs
while [ -e ~/hold ]; do echo holding; sleep 0.1; done
[ ! -e ~/fail-script ] || exit 100
[ ! -e ~/disabled ] || { echo 'salt-minion was NOT enabled'; exit 1; }
keep=-n; case " $* " in *' -F '*) keep=-f;; esac
mkdir -p ~/etc/pki/minion
cp $keep "$2/minion" ~/etc/; cp $keep "$2"/minion.p* ~/etc/pki/minion/
[ ! -e "$2/grains" ] || cp $keep "$2/grains" ~/etc/
touch ~/running; cp ~/bin/service ~/bin/salt-minion
`;

/** It signs in if its master is 127.0.0.1 and has accepted its key. The file `fail-FUNCTION` makes a job fail. */
const SALT_CALL = `#!/bin/sh
while case $1 in --*) ;; *) false;; esac; do shift; done
[ "$1" != config.get ] || { [ "$2" = pki_dir ] && echo ~/etc/pki/minion || echo ~/etc/minion; exit; }
refuse() { echo "[salt.minion][ERROR] $1" >>~/minion.log; echo "$1" >&2; exit 1; }
grep -qx 'master: 127.0.0.1' ~/etc/minion && [ ! -e ~/blocked ] || refuse 'Unable to sign_in to master'
cmp -s ~/etc/pki/minion/minion.pub "$ACCEPTED/$(sed -n 's/^id: //p' ~/etc/minion)" || refuse 'The key is not accepted'
echo "$*" >>~/runs
[ ! -e ~/"fail-$1" ] || { echo '{"local": {"pkg_|-nginx_|-nginx_|-installed": {"result": false, "comment": "No package"}}}'; exit 2; }
echo '{"local": true}'
`;

const SYSTEMCTL = `#!/bin/sh
case $1 in
  is-active) [ -e ~/running ];;
  is-enabled) [ ! -e ~/disabled ] || { echo disabled; exit 1; };;
  enable) rm ~/disabled;;
  disable) touch ~/disabled;;
  stop) rm ~/running;;
  restart) echo restart >>~/runs; touch ~/running;;
esac
`;

const PROGRAMS = { 'salt-call': SALT_CALL, systemctl: SYSTEMCTL, service: 'exit 3', pgrep: 'exit 1' };

/** Gives a loopback host a Salt directory and stand-ins of its own, and a few ways to look at them. */
function equip(host, site) {
  const path = (name) => join(host.home, name);
  const put = (name, text = '', mode = 0o644) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), text, { mode });
  };
  for (const [name, text] of Object.entries(PROGRAMS)) put(`bin/${name}`, text, 0o755);
  host.env = {
    PATH: `${path('bin')}:${process.env.PATH}`,
    SALT_CONFIG_DIR: path('etc'),
    ACCEPTED: site.path('pki/minions'),
  };
  const read = (name) => (existsSync(path(name)) ? readFileSync(path(name), 'utf8') : undefined);
  return Object.assign(host, {
    put,
    read,
    remove: (name) => rmSync(path(name), { recursive: true }),
    key: () => read('etc/pki/minion/minion.pub'),
    /** What has run on it since the last call. */
    takeRuns() {
      const runs = read('runs')?.trim().split('\n') ?? [];
      rmSync(path('runs'), { force: true });
      return runs;
    },
  });
}

/**
 * A site whose map has the node `web1`, and whose script leaves a stand-in minion on a loopback host. With `saltify`, it runs
 * through bin/cloudctl. `edit` changes the profile, and `anotherHost` starts a further host.
 */
export async function minionSite(profile = {}, { saltify = false, files = {}, cloud } = {}) {
  const made = await deployingSite(
    {},
    { 'cloud.deploy.d/keep.sh': INSTALL_MINION, 'site.map': { vm: ['web1'] }, ...files },
    cloud,
  );
  const { site, loginKey } = made;
  const host = equip(made.host, site);
  const minion = { master: '127.0.0.1', log_file: join(host.home, 'minion.log') };
  let vm = {
    ...made.vm,
    minion,
    minion_start_timeout: 2,
    ...(saltify && { image: undefined, ssh_host: '127.0.0.1' }),
  };
  const edit = (changes) => {
    vm = { ...vm, ...changes, minion: { ...vm.minion, ...changes.minion } };
    site.write({ 'cloud.profiles': { vm } });
  };
  edit(profile);
  if (saltify) site.write({ 'cloud.providers': { sky: { driver: 'saltify' } } });
  const run = (args) => (saltify ? site.run(args) : site.call(args));
  const anotherHost = async (name, port) => {
    const other = await startHost(site.path(name), loginKey, port);
    onTestFinished(() => other.stop());
    return equip(other, site);
  };
  const plan = (flags = '') => run(`-m site.map --plan --detailed-exitcode${flags}`);
  return {
    ...made,
    host,
    edit,
    run,
    anotherHost,
    plan,
    apply: (flags = '') => run(`-m site.map -y${flags}`),
  };
}
