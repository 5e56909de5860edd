// --exec and --ssh, against real sshd.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, test, vi } from 'vitest';
import { CLI } from '../../support/site.ts';
import { useLab } from '../lab.ts';

const lab = useLab(6);

async function deployed(nodes, settings = {}) {
  const site = lab.site({ ssh_username: 'ubuntu', ...settings }, { 'site.map': { box: nodes } });
  expect((await site.run('-m site.map -P -y')).code).toBe(0);
  return site;
}

test('--exec gives each status and both streams whole, and fails if one VM does', async () => {
  const [one, two] = [lab.host(), lab.host()];
  const login = { ssh_username: 'deploy', key_filename: null, password: 'lab-pass', tty: true };
  const site = await deployed({ web1: { ssh_host: one.address }, web2: { ssh_host: two.address, ...login } });
  await two.sh('touch /etc/broken');
  const command = `id -un; printf '\\n\\tü  \\n'; echo lab-pass >&2; cat; [[ ! -e /etc/broken ]] || exit 7`;
  const plan = await site.run(['-m', 'site.map', '--exec', 'touch /etc/ran', '--plan']);
  expect([
    plan.json.steps.map(({ action }) => action),
    await one.sh('ls /etc | grep -x ran || true'),
  ]).toEqual([['exec', 'exec'], '']);

  const { code, json } = await site.run(['-m', 'site.map', '--exec', command, '-P', '-y']);
  const streams = { stdout: 'root\n\n\tü  \n', stderr: '<redacted>\n' };
  expect([code, json]).toEqual([1, { web1: { retcode: 0, ...streams }, web2: { retcode: 7, ...streams } }]);
  expect(await one.leftovers()).toBe('');
  const key = await site.run(['--exec', 'cat /var/got/minion.pem', 'web1', '-y']);
  expect(key.json.web1.stdout).toMatch(/^-----BEGIN RSA PRIVATE KEY-----\n(?:<redacted>\n)+-----END/);

  await two.sh('echo "DenyUsers deploy" >>/etc/ssh/sshd_config');
  await two.sshd();
  const rest = await site.run([
    '-m',
    'site.map',
    'web1',
    'web2',
    'web3',
    '--exec',
    'yes | head -c 5000000',
    '-y',
  ]);
  expect([rest.code, rest.json.web1.stdout.length, rest.stderr]).toEqual([
    1,
    4 * 2 ** 20,
    expect.stringContaining('lacks the end'),
  ]);
  expect([rest.json.web2.Error, rest.json.web3.Error]).toEqual([
    expect.stringContaining('cannot run the command'),
    'web3 is not a node of this map',
  ]);
});

test("--ssh gives the login user's shell through its gateway, and refuses another host key", async () => {
  const [host, gateway] = [lab.host(), lab.host()];
  const site = await deployed(
    { web1: { ssh_host: host.address } },
    { ssh_gateway: gateway.address, ssh_gateway_user: 'root', ssh_gateway_key: lab.key },
  );
  const stdin = 'echo "$USER ${SSH_CLIENT%% *}"; echo complaint >&2; exit 5\n';
  const { code, stdout, stderr } = await site.run('--ssh web1', { stdin });
  expect([code, stdout.trim().split('\n').at(-1), stderr]).toEqual([
    5,
    `ubuntu ${gateway.address}`,
    expect.stringContaining('complaint'),
  ]);

  await host.sh('rm /etc/ssh/lab_key; ssh-keygen -q -t ed25519 -N "" -f /etc/ssh/lab_key');
  await host.sshd();
  const refused = await site.run('--ssh web1', { stdin });
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining('host key')]);
});

test('--ssh on a terminal reaches a VM whose bootstrap has failed, and passes Ctrl-C on', async ({
  onTestFinished,
}) => {
  const host = lab.host();
  const site = lab.site(
    { ssh_host: host.address, script: 'fails' },
    { 'cloud.deploy.d/fails.sh': '#!/bin/sh\nexit 1\n' },
  );
  expect((await site.run('-p box web1')).code).toBe(1);
  const [program, ...words] = [
    ...lab.inside(),
    'script',
    '-qec',
    `stty cols 91 rows 33; exec ${CLI} --ssh web1`,
    '/dev/null',
  ];
  const child = spawn(program, words, { env: { ...site.shellEnv(), TERM: 'vt100' } });
  onTestFinished(() => void child.kill('SIGKILL'));
  let screen = '';
  child.stdout.on('data', (chunk) => (screen += chunk));
  const type = async (keys, shown) => {
    child.stdin.write(keys);
    await vi.waitUntil(() => screen.includes(shown), { timeout: 60_000 });
  };
  await type('', '#');
  await type('sh -c \'echo "$TERM $(stty size)"; exec sleep 600\'\r', 'vt100 33 91');
  await type('\x03', '^C');
  await type('echo still $((6 * 7)); exit 4\r', 'still 42');
  expect(child.exitCode ?? (await once(child, 'exit'))[0]).toBe(4);
});

test('--exec runs nothing on a host that is known only by a key which it does not have', async () => {
  const host = lab.host();
  const site = lab.site(
    { ssh_host: host.address },
    { 'site.map': { box: ['web1'] }, 'pki/minions/web1': 'of-another-host' },
  );
  const { code, json } = await site.run(['-m', 'site.map', '--exec', 'touch /tmp/ran', '-y']);
  expect([code, json.web1.Error, await host.sh('ls /tmp')]).toEqual([
    1,
    expect.stringContaining("does not have this minion's key"),
    '',
  ]);
});
