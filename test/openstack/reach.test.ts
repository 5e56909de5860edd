import { describe, expect, test } from 'vitest';
import { serverNamed, standIn } from './stand-in.ts';

// What must not be deleted, taken or logged in to by mistake.

test('a namesake is not the VM of a node that has an instance_id', async () => {
  const { cloud, site } = await standIn();
  cloud.servers.push(serverNamed('old'), serverNamed('web'));
  site.write({ 'site.map': { vm: { web: { instance_id: cloud.servers[0].id } } } });
  expect((await site.call('-m site.map -y')).json.web.Error).toContain('cannot be given the name web');
  await site.call('-d -m site.map -y');
  expect(cloud.servers.map(({ name }) => name)).toEqual(['old', 'web']);
});

describe('an application credential', () => {
  const credential = { application_credential_id: 'c', application_credential_secret: 'credential-secret' };

  test('of another project than the provider names is refused', async () => {
    const { auth, queryError } = await standIn();
    const env = {
      OS_AUTH_URL: auth.auth_url,
      OS_APPLICATION_CREDENTIAL_ID: 'c',
      OS_APPLICATION_CREDENTIAL_SECRET: 'credential-secret',
    };
    expect(await queryError({ auth: { auth_url: auth.auth_url, project_name: 'staging' } }, { env })).toBe(
      "the login is for the project 'demo', and the settings name 'staging'",
    );
  });

  test("gives way to the provider's own password", async () => {
    const { cloud, site, auth, queryError } = await standIn();
    site.write({ 'clouds.yaml': { clouds: { c: { auth: { auth_url: auth.auth_url, ...credential } } } } });
    expect([
      await queryError({ cloud: 'c' }),
      cloud.matching(/tokens/)[0].body.auth.identity.methods,
    ]).toEqual([undefined, ['password']]);
  });
});

test.each([
  ['2.96', false, 1],
  ['2.60', true, 0],
])(
  'with Nova %s, a boot volume that was there before is at stake in the build: %s',
  async (microversion, atStake, switches) => {
    const { cloud, site } = await standIn({ profile: { boot_volume: 'root', terminate_volume: true } });
    cloud.microversion = microversion;
    cloud.born = { 'os-extended-volumes:volumes_attached': [{ id: 'v1', delete_on_termination: atStake }] };
    cloud.on(/^GET \S+volumes/, () => [200, { volumes: [{ id: 'v1', name: 'root', status: 'available' }] }]);
    cloud.on(/^PUT \S+os-volume_attachments\/v1/, () => [202]);
    const { code, stderr } = await site.call('-p vm a');
    const [device] = cloud.matching(/^POST \S+servers$/)[0].body.server.block_device_mapping_v2;
    expect([
      code,
      device.delete_on_termination,
      stderr.includes('deletes volume v1 if the build fails'),
    ]).toEqual([0, atStake, atStake]);
    expect(
      cloud.matching(/^PUT/).filter(({ body }) => body.volumeAttachment.delete_on_termination),
    ).toHaveLength(switches);
  },
);

test('a server on an external network with a private range asks for no floating IP', async () => {
  const { cloud, site } = await standIn({ profile: { auto_ip: true } });
  cloud.on(/^GET \S+ports/, () => [
    200,
    { ports: [{ id: 'p', network_id: 'public', fixed_ips: [{ ip_address: '127.0.0.2' }] }] },
  ]);
  expect([(await site.call('-p vm a')).code, cloud.matching(/^POST \S+floatingips/)]).toEqual([0, []]);
});

test('an address that another node of the map names is not reused, even if that node is not being made', async () => {
  const { cloud, site } = await standIn({
    files: { 'site.map': { vm: { a: { ip_pool: 'public' }, b: { extra: { ips: ['127.0.1.5'] } } } } },
  });
  const spare = { id: '5', floating_ip_address: '127.0.1.5', floating_network_id: 'public', tags: [] };
  cloud.on(/^GET \S+floatingips\?floating_network_id/, () => [200, { floatingips: [spare] }]);
  expect([(await site.call('-m site.map a -y')).code, cloud.matching(/floatingips\/5/)]).toEqual([0, []]);
});

test('the floating IP of a server that has vanished by the time of its destroy is named', async () => {
  const { cloud, site } = await standIn();
  cloud.servers.push(serverNamed('a'));
  cloud.on(/^GET \S+servers\/[\da-f-]{36}/, () => [404, {}]);
  const description = `cloudctl-1 for server ${cloud.servers[0].id}`;
  cloud.on(/description=/, () => [
    200,
    {
      floatingips: [
        { id: '9', floating_ip_address: '127.0.1.9', floating_network_id: 'public', description },
      ],
    },
  ]);
  expect(await site.call('-d a -y')).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('floating IP 127.0.1.9'),
  });
});

test('one line of user data is sent, and never shown, even if it ends as a path does', async () => {
  const userdata = 'fetch --password inline-secret boot.sh';
  const { cloud, site } = await standIn({ profile: { userdata } });
  expect([
    (await site.call('-p vm a')).stderr.includes('inline-secret'),
    cloud.matching(/^POST \S+servers$/)[0].body.server.user_data,
  ]).toEqual([false, btoa(userdata)]);
});

test('a file of user data is rendered', async () => {
  const { cloud, site } = await standIn({
    profile: { userdata: 'init.yaml', userdata_template: 'jinja' },
    files: { 'init.yaml': 'hostname: {{ opts.name }}\n' },
  });
  await site.call('-p vm a');
  expect(atob(cloud.matching(/^POST \S+servers$/)[0].body.server.user_data)).toBe('hostname: a\n');
});
