// Plants a marker in every secret setting of a site, runs every command, and looks for the marker in all that comes out.
import { generateKeyPairSync } from 'node:crypto';
import { existsSync, rmSync } from 'node:fs';
import { expect, onTestFinished } from 'vitest';
import { makeLoginKey, startHost } from '../../examples/demo/hosts.js';
import { builtInDrivers } from '../../src/api/drivers.ts';
import { isMarked } from '../../src/config/schema/schema-input.ts';
import { deploySettings } from '../../src/config/settings/deploy.ts';
import { loginSettings } from '../../src/config/settings/login.ts';
import { quote } from '../../src/support/shell.ts';
import { standInMaster } from '../masters/stand-in.ts';

const CORE = 'Zq7plantedX9';

/** Whatever escapes its punctuation leaves the core as it is. */
export const marker = (name) => `${name}&'<"${CORE} 1!`;

const PEM = generateKeyPairSync('rsa', { modulusLength: 1024 }).privateKey.export({
  type: 'pkcs1',
  format: 'pem',
});
const PROXY = `http://me:${CORE}%40x@127.0.0.1:1`;

/** The parts of a text's base64 that do not depend on what stands around it. */
const base64Forms = (text) =>
  ['', '-', '--'].map((before) =>
    Buffer.from(before + text)
      .toString('base64')
      .slice(4, -4),
  );

/** Each line of a text in which a secret shows, as it is or in base64. `others` are secrets that hold no marker. */
export function leaksIn(text, others = []) {
  const needles = [
    ...[CORE, ...others].flatMap((secret) => [secret, ...base64Forms(secret)]),
    ...PEM.split('\n').slice(1, -3),
  ];
  return text.split('\n').filter((line) => needles.some((needle) => line.includes(needle)));
}

function markersFor(declarations) {
  const special = { priv_key: PEM, master_pem: PEM, proxy: PROXY, files: { '/etc/token': marker('files') } };
  return Object.fromEntries(
    Object.entries(declarations)
      .filter(([, schema]) => isMarked(schema, 'secret') || isMarked(schema, 'withheld'))
      .map(([name]) => [name, special[name] ?? marker(name)]),
  );
}

/** Each has a value of its own, so that none is hidden only because another is. */
const planted = (name) => `${name}-${CORE}`;

/** A command that does nothing, with a secret in each kind of place. */
function commandOf(setting) {
  const own = (name) => planted(`${setting}-${name}`);
  return [
    `DB_PASSWORD=${own('a')} true --password ${own('b')} --api-key=${own('c')}`,
    `--token ${quote(marker(setting))} -H "Authorization: Bearer ${own('d')}"`,
    `curl -u me:${own('e')} https://me:${own('f')}%40@example.test/`,
  ].join(' ');
}

/** Secrets that stand within settings which are none. Commands are on the host's command lines, so they are apart. */
const EMBEDDED = {
  preflight_cmds: [commandOf('preflight')],
  inline_script: [commandOf('inline')],
  script_args: `--token ${planted('args')}`,
  start_action: `test.arg password=${planted('action')}`,
  ssh_gateway_command: commandOf('gateway'),
};

/** Free-form settings of one driver that can hold user data. */
const DRIVER_SECRETS = { vmware: { extra_config: { 'guestinfo.userdata': marker('guestinfo') } } };

/** The secrets that any profile can hold. */
export const PROFILE_SECRETS = {
  ...markersFor({ ...loginSettings, ...deploySettings }),
  script_env: { API_TOKEN: marker('script_env'), https_proxy: `http://me:${planted('env')}@127.0.0.1:1` },
  minion: {
    master: 'salt.example.test',
    'mysql.pass': marker('minion'),
    repo: `https://me:${planted('minion')}@example.test`,
  },
  grains: { db: { password: marker('grains'), dsn: `Server=db;Password=${planted('grains')};Port=1` } },
};

export const COMMANDS = [
  '--list-providers',
  '--list-profiles all',
  '--validate -m site.map',
  '--validate --strict',
  '--explain vm',
  '--explain web1 -m site.map',
  '--list-images sky',
  '--list-sizes sky',
  '--list-locations sky',
  '--function list_nodes sky',
  '--map site.map --plan --detailed-exitcode',
  '--map site.map --show-deploy-args',
  '--profile vm web2 --keep-tmp',
  '--query --out ansible',
  '--query --out roster',
  '--query --out ssh-config',
  '--full-query --out yaml',
  '--select-query',
  '--action show_instance web1 -m site.map',
  '--status -m site.map',
  '--action bootstrap web1 -m site.map --show-deploy-args',
  '--map site.map --update web1',
  '--map site.map --replace web1 --plan',
  '--map site.map --prune --plan',
  '--exec true web1 -m site.map',
  '--ssh nowhere -m site.map',
  '--map site.map --hard --plan',
  '--bootstrap 127.0.0.1 web3 ssh_port=1 ssh_connect_timeout=0.1',
  '--update-bootstrap',
  '--destroy web1 web2',
];

const TELLTALE = `#!/bin/sh
cd "$(dirname "$0")"; cat ./*; env
echo "{{ vm['sudo_password'] | urlencode }}"; cat <<'END'
{{ vm | tojson }}
{{ opts }}
END
exit 1
`;

/** Starts a host on loopback, and gives the settings that bootstrap it. */
export async function loopbackLogin(site) {
  const host = await startHost(site.path('host'), makeLoginKey(site.path('login_key')));
  onTestFinished(() => host.stop());
  const place = { ssh_host: '127.0.0.1', ssh_port: host.port, tmp_dir: site.path('uploads/t') };
  return { ...place, key_filename: 'login_key', script: 'None', cloud_init_timeout: 0 };
}

const without = (settings, names) =>
  Object.fromEntries(Object.entries(settings).filter(([name]) => !names.includes(name)));

/**
 * `provider` and `profile` work as they are, and `others` are the secrets in them. `clashing` names the secret settings that a
 * working provider or profile cannot have as well. Each of `refusals` makes the cloud refuse the create, and may return more settings
 * for the provider. Resolves to each line that showed a secret.
 */
export async function sweep(site, { provider, profile, others = [], clashing = [], refusals }) {
  const driver = await builtInDrivers.get(provider.driver)();
  const all = {
    provider: markersFor(driver.providerSettings),
    profile: {
      ...PROFILE_SECRETS,
      ...EMBEDDED,
      ...markersFor(driver.vmSettings),
      ...DRIVER_SECRETS[provider.driver],
    },
  };
  const working = {
    provider: { ...without(all.provider, clashing), ...provider },
    profile: { ...profile, ...without(all.profile, clashing), provider: 'sky' },
  };
  const { events } = await standInMaster(site);
  const main = {
    update_cachedir: true,
    diff_cache_events: true,
    enable_hard_maps: true,
    'query.selection': ['name', 'password'],
    filter_events: { creating: { keys: Object.keys(working.profile) } },
    bootstrap_script_url: `http://me:${planted('url')}@127.0.0.1:1/bootstrap-salt.sh`,
  };

  const leaks = [];

  async function round(name, files, commands = COMMANDS) {
    site.write({
      cloud: { ...main, password: marker('main'), vault: { auth: { token: marker('vault') } } },
      'cloud.providers': { sky: working.provider },
      'cloud.profiles': { vm: working.profile },
      'cloud.deploy.d/telltale': TELLTALE,
      'site.map': { vm: { web1: { sudo_password: marker('node') } } },
      ...files,
    });
    const outcomes = {};
    for (const command of [...commands, 'DUMP']) {
      const env = command === 'DUMP' ? { DUMP_SALT_CLOUD_CONFIG: '1' } : {};
      const args = `${command === 'DUMP' ? '-Q' : command} -y -l all --log-file-level all --events events`;
      rmSync(site.path('events'), { force: true });
      const { code, stdout, stderr } = await site.call(args, { env });
      const seen = [
        stdout,
        stderr,
        existsSync(site.path('events')) ? site.read('events') : '',
        site.stored,
        JSON.stringify(events),
      ];
      leaks.push(...leaksIn(seen.join('\n'), others).map((line) => `${name}, ${command}: ${line}`));
      outcomes[command] = { code, stdout };
    }
    return outcomes;
  }

  const create = '--map site.map --show-deploy-args';
  // A host may print this one, so only a script that does not is given it.
  const licensed = {
    ...working.profile,
    script_env: { ...working.profile.script_env, LICENSE: marker('licence') },
  };
  const usual = await round('working', { 'cloud.profiles': { vm: licensed } });
  expect(usual[create]).toEqual({ code: 0, stdout: expect.stringContaining('deploy_kwargs') });
  expect(usual['--destroy web1 web2'].code).toBe(0);

  const telling = { 'cloud.profiles': { vm: { ...working.profile, script: 'telltale' } } };
  const told = await round('a script that prints all', telling, [create, '--destroy web1']);
  expect(told[create].stdout).toMatch(/deploy script failed: it exited with status 1[^]*<redacted>/);

  const failing = { ...working.profile, preflight_cmds: [`set -x; ${commandOf('failing')}; exit 3`] };
  const failed = await round('a command that fails', { 'cloud.profiles': { vm: failing } }, [
    create,
    '--destroy web1',
  ]);
  expect(failed[create].stdout).toContain('--password <redacted>');

  const everything = {
    provider: { ...provider, ...without(all.provider, ['proxy']) },
    profile: { ...working.profile, ...all.profile },
  };
  const eachSecret = (change) =>
    Object.fromEntries(
      [
        ['cloud.providers', 'sky', 'provider'],
        ['cloud.profiles', 'vm', 'profile'],
      ].map(([file, name, kind]) => [
        file,
        { [name]: { ...working[kind], ...Object.fromEntries(Object.entries(all[kind]).map(change)) } },
      ]),
    );
  const mistakes = {
    'every secret at once': {
      'cloud.providers': { sky: everything.provider },
      'cloud.profiles': { vm: everything.profile },
    },
    'secrets in lists': eachSecret(([name, value]) => [name, [value]]),
    'broken YAML': { 'cloud.profiles': `vm:\n  password: "${CORE}\n  sudo_password: ${CORE}: x\n` },
    'a password that reads as an alias': { 'cloud.profiles': `vm:\n  password: *${CORE}\n` },
    'a password that reads as a tag': { 'cloud.profiles': `vm:\n  password: !${CORE}\n` },
  };
  for (const [name, files] of Object.entries(mistakes)) await round(name, files);
  if (!refusals) return leaks;

  const proxied = await round(
    'a proxy that is down',
    { cloud: { list_timeout: 0.5 }, 'cloud.providers': { sky: { ...working.provider, proxy: PROXY } } },
    ['--query'],
  );
  expect(proxied['--query'].code).toBe(1);
  for (const refuse of refusals) {
    const files = { 'cloud.providers': { sky: { ...working.provider, ...refuse() } } };
    expect((await round('a cloud that refuses', files, [create]))[create].code).toBe(1);
  }
  return leaks;
}
