import { randomUUID } from 'node:crypto';
import { addChanges } from './changes.ts';
import { standIn } from './stand-in.ts';

// The stand-in with a memory: builds take a few looks, and floating IPs and volumes stay until they are deleted.

const ATTACHED = 'os-extended-volumes:volumes_attached';
const LAUNCHED = 'OS-SRV-USG:launched_at';
const LOOKS_A_BUILD = 2;

const idIn = ({ url }, collection) => url.pathname.split(`/${collection}/`)[1].split('/')[0];
const conflict = (type) => [409, { NeutronError: { type, message: 'It has one already' } }];

function addServers(cloud) {
  const serverOf = (request) => cloud.servers.find(({ id }) => id === idIn(request, 'servers'));
  const building = new Map();
  let made = 0;
  const attach = (server, { source_type: source, uuid, volume_size: size, volume_type, ...device }) => {
    const image = source === 'image' ? { image_id: uuid, image_name: 'debian-12' } : undefined;
    const fields = {
      size: size ?? 1,
      volume_type,
      volume_image_metadata: image,
      snapshot_id: source === 'snapshot' ? uuid : null,
      name: source === 'blank' ? `${server}-blank-vol` : '',
    };
    const id = source === 'volume' ? uuid : cloud.addVolume('', fields).id;
    cloud.tags.set(id, device.tag ?? null);
    cloud.devices.set(id, device.boot_index === 0 ? '/dev/vda' : '/dev/vdb');
    return { id, delete_on_termination: device.delete_on_termination ?? false };
  };
  cloud.on(/^POST \S+servers$/, ({ body: { server } }) => {
    const devices = (server.block_device_mapping_v2 ?? []).filter(
      (each) => each.destination_type === 'volume',
    );
    if (devices.some(({ uuid }) => cloud.holderOf(uuid)))
      return [400, { badRequest: { message: 'Volume in use' } }];
    const id = randomUUID();
    building.set(id, { looks: 0, fails: cloud.failingBuilds-- > 0 });
    cloud.servers.push({
      id,
      name: server.name,
      status: 'BUILD',
      tenant_id: 'p1',
      locked: false,
      // Each is younger than the last, however quickly it follows.
      created: new Date(Date.now() + made++).toISOString(),
      metadata: { ...server.metadata },
      image: server.imageRef && { id: server.imageRef },
      flavor: cloud.flavorShown(server.flavorRef),
      addresses: { private: [{ addr: '127.0.0.2' }] },
      tags: server.tags ?? [],
      key_name: server.key_name ?? null,
      'OS-EXT-AZ:availability_zone': server.availability_zone ?? 'nova',
      [LAUNCHED]: null,
      [ATTACHED]: devices.map((device) => attach(id, device)),
    });
    const networks = Array.isArray(server.networks) ? server.networks : [{ uuid: 'private' }];
    cloud.ports.push(
      ...networks.map(({ uuid, fixed_ip: ip = '127.0.0.2' }, index) => ({
        id: `port-${id}${index || ''}`,
        device_id: id,
        network_id: uuid,
        fixed_ips: [{ ip_address: ip, subnet_id: `subnet-${uuid}` }],
        security_groups: server.security_groups?.map(({ name }) => name) ?? ['default'],
      })),
    );
    return [202, { server: { id } }];
  });
  cloud.on(/^GET \S+servers\//, () => {
    for (const server of cloud.servers.filter(({ status }) => status === 'BUILD')) {
      const build = building.get(server.id);
      if (++build.looks < LOOKS_A_BUILD) continue;
      const failed = { status: 'ERROR', fault: { message: 'No valid host' } };
      Object.assign(server, build.fails ? failed : { status: 'ACTIVE', [LAUNCHED]: server.created });
    }
  });
  cloud.on(/^PUT \S+metadata$/, (request) => [
    200,
    { metadata: (serverOf(request).metadata = request.body.metadata) },
  ]);
  cloud.on(/^GET \S+os-volume_attachments$/, (request) => [
    200,
    {
      volumeAttachments: serverOf(request)[ATTACHED].map(({ id }) => ({
        volumeId: id,
        tag: cloud.tags.get(id),
      })),
    },
  ]);
  cloud.on(/^PUT \S+os-volume_attachments/, (request) => {
    const { volumeId, delete_on_termination } = request.body.volumeAttachment;
    Object.assign(
      serverOf(request)[ATTACHED].find(({ id }) => id === volumeId),
      { delete_on_termination },
    );
    return [202];
  });
  cloud.on(/^DELETE \S+servers\//, (request) => {
    const server = serverOf(request);
    if (!server) return [404, {}];
    if (server.locked) return [409, { conflictingRequest: { message: 'It is locked' } }];
    const doomed = server[ATTACHED].filter((each) => each.delete_on_termination).map(({ id }) => id);
    cloud.volumes = cloud.volumes.filter(({ id }) => !doomed.includes(id));
    cloud.ports = cloud.ports.filter((port) => port.device_id !== server.id);
    for (const ip of cloud.ips) if (ip.port_id === `port-${server.id}`) ip.port_id = null;
  });
}

function addVolumes(cloud) {
  cloud.addVolume = (name, fields) => {
    const created = new Date(Date.now() - (name ? 10_000 : 0)).toISOString();
    cloud.volumes.push({ id: randomUUID(), name, created_at: created, size: 1, metadata: {}, ...fields });
    return cloud.volumes.at(-1);
  };
  cloud.holderOf = (volume) =>
    cloud.servers.find((server) => server[ATTACHED]?.some(({ id }) => id === volume));
  const shown = () =>
    cloud.volumes.map((each) => {
      const holder = cloud.holderOf(each.id);
      const attachments = holder ? [{ server_id: holder.id, device: cloud.devices.get(each.id) }] : [];
      return { attachments, status: holder ? 'in-use' : 'available', ...each };
    });
  cloud.on(/^GET \S+volumes\//, (request) => {
    if (idIn(request, 'volumes') === 'detail') return [200, { volumes: shown() }];
    const volume = shown().find(({ id }) => id === idIn(request, 'volumes'));
    return volume && [200, { volume }];
  });
  cloud.on(/^POST \S+volumes\/\S+metadata$/, (request) => {
    const { metadata } = cloud.volumes.find(({ id }) => id === idIn(request, 'volumes'));
    return [200, { metadata: Object.assign(metadata, request.body.metadata) }];
  });
  cloud.on(/^DELETE \S+volumes\//, (request) => {
    cloud.volumes = cloud.volumes.filter(({ id }) => id !== idIn(request, 'volumes'));
    return [202];
  });
}

/** Each network and security group has its name for an id. */
function addNetworks(cloud) {
  const named = (...names) => names.map((name) => ({ id: name, name }));
  cloud.on(/^GET \S+networks$/, () => [200, { networks: named('private', 'lan', 'wan', 'public', 'other') }]);
  cloud.on(/^GET \S+security-groups/, () => [200, { security_groups: named('default', 'web', 'ssh') }]);
  cloud.on(/^GET \S+ports\?project_id/, () => [200, { ports: cloud.ports }]);
  cloud.on(/^GET \S+ports\//, (request) => {
    const port = cloud.ports.find(({ id }) => id === idIn(request, 'ports'));
    return port ? [200, { port }] : [404, {}];
  });
}

function addFloatingIps(cloud) {
  let made = 0;
  cloud.addIp = (fields) => {
    const fresh = {
      id: randomUUID(),
      floating_ip_address: `127.0.1.${++made}`,
      floating_network_id: 'public',
    };
    cloud.ips.push({ ...fresh, project_id: 'p1', port_id: null, tags: [], ...fields });
    return cloud.ips.at(-1);
  };
  const shown = (ip) => ({
    ...ip,
    port_details: ip.port_id && { device_id: ip.port_id.replace('port-', '') },
  });
  const isServed = (port, except) => cloud.ips.some((ip) => ip !== except && port && ip.port_id === port);
  const onOne = (pattern, answer) =>
    cloud.on(pattern, (request) => {
      const ip = cloud.ips.find(({ id }) => id === idIn(request, 'floatingips'));
      return ip ? (answer(ip, request) ?? [204]) : [404, {}];
    });
  cloud.on(/^GET \S+floatingips\?/, ({ url: { searchParams: query } }) => {
    const matches = (ip) => [...query.keys()].every((field) => query.getAll(field).includes(ip[field]));
    return [200, { floatingips: cloud.ips.filter(matches).map(shown) }];
  });
  cloud.on(/^POST \S+floatingips/, ({ body: { floatingip } }) =>
    isServed(floatingip.port_id)
      ? conflict('FloatingIPPortAlreadyAssociated')
      : [201, { floatingip: cloud.addIp(floatingip) }],
  );
  onOne(/^GET \S+floatingips\//, (ip) => [200, { floatingip: shown(ip) }]);
  onOne(/^PUT \S+floatingips\//, (ip, { body: { floatingip } }) =>
    isServed(floatingip.port_id, ip)
      ? conflict('FloatingIPPortAlreadyAssociated')
      : void Object.assign(ip, floatingip),
  );
  onOne(/^DELETE \S+floatingips\//, (ip) => void (cloud.ips = cloud.ips.filter((each) => each !== ip)));
  onOne(/^PUT \S+\/tags\//, (ip, request) => void ip.tags.push(idIn(request, 'tags')));
  onOne(
    /^DELETE \S+\/tags\//,
    (ip, request) => void (ip.tags = ip.tags.filter((tag) => tag !== idIn(request, 'tags'))),
  );
}

/** All that the cloud holds, without what is random. */
function inventoryOf(cloud) {
  const nameOf = (port) => cloud.servers.find(({ id }) => port === `port-${id}`)?.name;
  const describe = ({ id, name, status, metadata, [ATTACHED]: attached }) => ({
    name,
    status,
    metadata: {
      ...metadata,
      'cloudctl-attempt': undefined,
      'cloudctl-server': metadata['cloudctl-server'] === id,
    },
    terminates: attached.map((each) => each.delete_on_termination),
  });
  return {
    servers: cloud.servers.map(describe),
    ips: cloud.ips.map(({ port_id: port, description, tags }) => ({
      on: nameOf(port),
      ours: Boolean(description),
      tags,
    })),
    volumes: cloud.volumes.map(({ id, name }) => ({ name, on: cloud.holderOf(id)?.name })),
  };
}

/** `standIn`, with a map of the one node `a`. */
export async function lifelike(profile = {}) {
  const { cloud, site, auth } = await standIn({ profile, files: { 'site.map': 'vm: [a]' } });
  Object.assign(cloud, {
    ips: [],
    volumes: [],
    ports: [],
    devices: new Map(),
    tags: new Map(),
    failingBuilds: 0,
  });
  for (const add of [addServers, addVolumes, addNetworks, addFloatingIps, addChanges]) add(cloud);
  let intercept;
  cloud.on(/./, (request) => intercept?.(request));

  /** Runs a command, and shows `onRequest` each of its requests, before the cloud acts on it. */
  const watched = async (words, onRequest) => {
    intercept = (request) => (request.isLate ? undefined : onRequest(request));
    const result = await site.call(words);
    intercept = undefined;
    return result;
  };
  /**
   * To the cloud, a run is killed when nothing more of it gets through. `at` is a pattern for the first request
   * that does not, or the number of a moment: the cloud changes only at a write, so there is one before each and
   * one after. Resolves to that request, or to nothing if the run ended before it.
   */
  const killed = async (words, at) => {
    let last;
    let moment = 0;
    let wrote = false;
    await watched(words, (request) => {
      const writes = !/^GET|tokens/.test(request.line);
      if (writes || wrote) moment++;
      wrote = writes;
      if (typeof at === 'number' ? moment === at : at.test(request.line)) last ??= request;
      return last && [418, {}];
    });
    return last;
  };
  /** The cloud acts on a request that `killed` held back. */
  const land = (request) => void cloud.answer({ ...request, isLate: true });
  return { cloud, site, auth, watched, killed, land, inventory: () => inventoryOf(cloud) };
}
