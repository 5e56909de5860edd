import { PORTS, type Server } from '../api/resources.ts';
import { portOf } from '../create/spec.ts';
import { withExtra } from '../create/extra.ts';
import { entriesIn } from '../data-volumes/entries.ts';
import { withMetadata } from '../data-volumes/label.ts';
import { flavorOf } from '../drift/size-and-image.ts';
import { floatingIpsOn } from '../floating-ips.ts';
import { planHandover } from '../replace/handover.ts';
import { canBeHeld } from '../replace/held-ips.ts';
import type { Vm } from '../settings/vm.ts';
import type { Precheck } from './findings.ts';
import { amountOf, type PlannedServer, type Predecessor } from './planned-server.ts';

// The server that a new one replaces.

export async function readPredecessor(precheck: Precheck, server: Server, vm: Vm): Promise<Predecessor> {
  const { api, context } = precheck;
  const hasNeutron = await api.has('network', context);
  const [{ fates, volumes, labels }, ports, ips, flavor] = await Promise.all([
    planHandover(precheck, server, vm.settings, context),
    hasNeutron ? api.list(PORTS, { device_id: server.id }, context) : [],
    floatingIpsOn(api, server.id, context),
    flavorOf(precheck, server, context),
  ]);
  const given = withExtra(vm.settings).settings.nics.map((nic) => portOf(nic)?.toLowerCase());
  const deleted = volumes.filter(({ id }) => fates.terminated.includes(id));
  return {
    server,
    ports: ports.map(({ id }) => id),
    volumes: volumes.map((volume) => withMetadata(volume, labels.get(volume) ?? {})),
    ips: ips.filter((ip) => canBeHeld(precheck, server, ip)),
    freed: {
      instances: 1,
      cores: amountOf(flavor['vcpus']),
      'MB of RAM': amountOf(flavor['ram']),
      volumes: deleted.length,
      'GB of volumes': deleted.reduce((total, { size = 0 }) => total + size, 0),
      ports: ports.filter(({ id }) => !given.includes(id)).length,
    },
  };
}

/** Reports what the new server could not take over. */
export function checkSuccession({ findings, context }: Precheck, planned: PlannedServer): void {
  const { vm, old, settings, address, kept, volumes, bootVolume } = planned;
  if (!old) return;
  for (const { floating_ip_address: ip, floating_network_id: pool, id } of old.ips)
    if (address.ip ? address.ip.id !== id : !address.pools.includes(pool))
      context.log(
        'warning',
        `the new ${vm.name} does not get floating IP ${ip}, which stays and may be billed`,
      );
  // Nova does not say whether it attaches across zones. A volume that the old server has from another zone shows that it does.
  const zone = settings.availability_zone?.split(':')[0];
  const oldZone = old.server['OS-EXT-AZ:availability_zone'];
  const taken = [
    ...[...kept.values(), ...volumes].map(({ id }) => id),
    bootVolume?.id,
    ...entriesIn(settings).map(({ sourceId }) => sourceId),
  ];
  for (const { id, availability_zone: own } of old.volumes)
    if (zone && taken.includes(id) && own === oldZone && own !== zone)
      findings.add(
        vm,
        `volume ${id} is in the zone ${own}, and Nova may refuse to attach it in ${zone}; if this cloud allows that, use -d and then create the VM`,
        'availability_zone',
      );
}
