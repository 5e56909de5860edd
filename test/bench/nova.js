// A stand-in for the OpenStack services that a listing asks, whose replies have all the fields and the page sizes of Zed's.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';

/** Nova's `max_limit`. Neutron has none unless it is configured, and sends all floating IPs in one reply. */
const PAGE = 1000;
const IMAGES = 20;
const TIME = '2026-01-05T10:20:30Z';

const hex = (text, length) => createHash('sha256').update(text).digest('hex').slice(0, length);
const uuid = (text) => hex(text, 32).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
const PROJECT = hex('project', 32);
const fixedIp = (n) => `10.1.${n >> 8}.${n & 255}`;
const floatingIp = (n) => `198.18.${n >> 8}.${n & 255}`;
const macOf = (n) => `fa:16:3e${hex(`mac${n}`, 6).replace(/../g, ':$&')}`;

function serverOf(n, url) {
  const [id, name, image] = [uuid(`server${n}`), `web${n}`, uuid(`image${n % IMAGES}`)];
  const address = (addr, type) => ({
    version: 4,
    addr,
    'OS-EXT-IPS:type': type,
    'OS-EXT-IPS-MAC:mac_addr': macOf(n),
  });
  return {
    id,
    name,
    status: 'ACTIVE',
    tenant_id: PROJECT,
    user_id: hex('user', 32),
    metadata: {
      'cloudctl-format': '1',
      'cloudctl-server': id,
      'cloudctl-profile': 'web',
      'cloudctl-minion': name,
      'cloudctl-key': hex(name, 64).match(/../g).join(':'),
      'cloudctl-stage': 'in-use',
      'cloudctl-floating': 'wanted',
      'cloudctl-attempt': uuid(`attempt${n}`),
      'cloudctl-unfinished': 'false',
    },
    hostId: hex(`host${n % 200}`, 56),
    image: { id: image, links: [{ rel: 'bookmark', href: `${url}/nova/images/${image}` }] },
    flavor: {
      vcpus: 1,
      ram: 2048,
      disk: 20,
      ephemeral: 0,
      swap: 0,
      original_name: 'm1.small',
      extra_specs: { 'hw_rng:allowed': 'True' },
    },
    created: TIME,
    updated: TIME,
    addresses: { private: [address(fixedIp(n), 'fixed'), address(floatingIp(n), 'floating')] },
    accessIPv4: '',
    accessIPv6: '',
    links: [
      { rel: 'self', href: `${url}/nova/v2.1/servers/${id}` },
      { rel: 'bookmark', href: `${url}/nova/servers/${id}` },
    ],
    'OS-DCF:diskConfig': 'MANUAL',
    progress: 0,
    'OS-EXT-AZ:availability_zone': 'nova',
    config_drive: '',
    key_name: 'deploy',
    'OS-SRV-USG:launched_at': '2026-01-05T10:20:41.000000',
    'OS-SRV-USG:terminated_at': null,
    'OS-EXT-STS:task_state': null,
    'OS-EXT-STS:vm_state': 'active',
    'OS-EXT-STS:power_state': 1,
    'os-extended-volumes:volumes_attached': [{ id: uuid(`volume${n}`), delete_on_termination: false }],
    locked: false,
    locked_reason: null,
    description: null,
    tags: [],
    trusted_image_certificates: null,
    security_groups: [{ name: 'default' }, { name: 'web' }],
  };
}

function floatingOf(n) {
  const server = uuid(`server${n}`);
  return {
    id: uuid(`floating${n}`),
    tenant_id: PROJECT,
    floating_ip_address: floatingIp(n),
    floating_network_id: uuid('public'),
    router_id: uuid('router'),
    port_id: uuid(`port${n}`),
    fixed_ip_address: fixedIp(n),
    status: 'ACTIVE',
    description: `cloudctl-1 for server ${server}`,
    qos_policy_id: null,
    port_details: {
      name: '',
      network_id: uuid('private'),
      mac_address: macOf(n),
      admin_state_up: true,
      status: 'ACTIVE',
      device_id: server,
      device_owner: 'compute:nova',
    },
    port_forwardings: [],
    tags: [],
    created_at: TIME,
    updated_at: TIME,
    revision_number: 1,
    project_id: PROJECT,
  };
}

function loginOf(url) {
  const paths = { compute: '/nova/v2.1', network: '/neutron', image: '/glance' };
  const catalog = Object.entries(paths).map(([type, path]) => ({
    type,
    endpoints: [{ interface: 'public', region_id: 'RegionOne', url: url + path }],
  }));
  const life = { issued_at: TIME, expires_at: '2026-01-05T11:20:30Z' };
  return { token: { ...life, project: { id: PROJECT, name: 'demo' }, catalog } };
}

/** By path, and by marker where there is one. */
function repliesOf(count, url) {
  const servers = Array.from({ length: count }, (_, n) => serverOf(n, url));
  const images = Array.from({ length: IMAGES }, (_, n) => ({ id: uuid(`image${n}`), name: `debian-${n}` }));
  const replies = new Map([
    ['/v3/auth/tokens', loginOf(url)],
    ['/nova/v2.1/', { version: { id: 'v2.1', min_version: '2.1', version: '2.93' } }],
    ['/neutron/v2.0/floatingips', { floatingips: servers.map((_, n) => floatingOf(n)) }],
    ['/glance/v2/images', { images }],
  ]);
  // Nova links on from any full page, so the last one may be empty.
  for (let start = 0; start <= count; start += PAGE) {
    const page = servers.slice(start, start + PAGE);
    const next = { rel: 'next', href: `${url}/nova/v2.1/servers/detail?marker=${page.at(-1)?.id}` };
    replies.set(`/nova/v2.1/servers/detail${servers[start - 1]?.id ?? ''}`, {
      servers: page,
      ...(page.length === PAGE && { servers_links: [next] }),
    });
  }
  return new Map(Array.from(replies, ([key, body]) => [key, Buffer.from(JSON.stringify(body))]));
}

/** A project whose servers are web0, web1 and so on, each with cloudctl's mark, a volume and a floating IP. */
export async function startNova(count) {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const replies = repliesOf(count, url);
  server.on('request', (request, response) => {
    const { pathname, searchParams } = new URL(request.url, url);
    const body = replies.get(pathname + (searchParams.get('marker') ?? ''));
    response.writeHead(body ? 200 : 404, { 'x-subject-token': 'bench-token' }).end(body);
  });
  const auth = { auth_url: `${url}/v3`, username: 'me', password: 'bench-secret', project_name: 'demo' };
  return { provider: { driver: 'openstack', auth }, stop: () => server.close().closeAllConnections() };
}
