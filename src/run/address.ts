import ipaddr from 'ipaddr.js';
import type { AddressSettings } from '../config/settings/address.ts';
import type { Address, AddressKind } from '../driver/addresses.ts';
import type { Context } from '../driver/contract.ts';
import { CloudError, messageOf } from '../driver/errors.ts';
import type { Machine } from '../driver/machine.ts';
import { sleep, within } from '../driver/time.ts';

const MOST_FAILED_POLLS = 10;
const LONGEST_DEFAULT_INTERVAL = 10;

const KIND_OF_LIST = {
  public: 'public',
  public_ips: 'public',
  private: 'private',
  private_ips: 'private',
  floating_ips: 'floating',
  fixed_ips: 'fixed',
} as const;

export function wantedKind(settings: AddressSettings): AddressKind | undefined {
  const list = settings.ssh_interface ?? settings.bootstrap_interface;
  return list && KIND_OF_LIST[list];
}

function isUsable({ ip }: Address, { protocol, ignore_cidr: ignored }: AddressSettings): boolean {
  if (!ipaddr.isValid(ip)) return false;
  const address = ipaddr.parse(ip);
  // A guest gives itself a link-local address while it waits for DHCP.
  if (address.kind() !== protocol || ['linkLocal', 'unspecified'].includes(address.range())) return false;
  return !ignored
    .map((cidr) => ipaddr.parseCIDR(cidr))
    .some(([range, bits]) => range.kind() === protocol && address.match(range, bits));
}

/** The address to log in to, if the machine has it yet. */
export function chooseAddress(machine: Machine, settings: AddressSettings): string | undefined {
  const usable = machine.addresses.filter((address) => isUsable(address, settings));
  const first = (kind: AddressKind): string | undefined =>
    usable.find(({ kinds }) => kinds.includes(kind))?.ip;
  const kind = wantedKind(settings);
  if (kind) return first(kind);
  return first('public') ?? (machine.addressesPending ? undefined : first('private'));
}

function* intervals({
  wait_for_ip_interval: given,
  wait_for_ip_interval_multiplier: factor,
}: AddressSettings): Generator<number, never> {
  for (let seconds = given ?? 1; ;) {
    yield seconds;
    seconds =
      given === undefined && seconds < LONGEST_DEFAULT_INTERVAL
        ? Math.min(seconds * 1.5, LONGEST_DEFAULT_INTERVAL)
        : seconds * factor;
  }
}

function addressesOf({ addresses }: Machine): string {
  return addresses.length === 0
    ? 'it has no address'
    : `it has ${addresses.map(({ ip, kinds }) => `${ip} (${kinds.join(', ')})`).join(', ')}`;
}

/** Reads the machine until it has the wanted address. The deadline also counts the time that the cloud takes to answer. */
export function waitForAddress(
  created: Machine,
  settings: AddressSettings,
  read: (context: Context) => Promise<Machine | undefined>,
  { signal, log }: Context,
): Promise<string> {
  const seconds = settings.wait_for_ip_timeout;
  const wanted = [wantedKind(settings) ?? 'usable', settings.protocol === 'ipv6' ? 'IPv6' : 'IPv4'].join(' ');
  let lastSeen = addressesOf(created);
  const late = (): string => `no ${wanted} address in ${seconds} s (wait_for_ip_timeout); ${lastSeen}`;

  return within({ seconds, signal, late }, async (limit) => {
    const pauses = intervals(settings);
    let address = chooseAddress(created, settings);
    for (let failures = 0; address === undefined;) {
      await sleep(pauses.next().value, limit);
      try {
        // A cloud may not show a new VM at once, so one that is missing is a failed look like any other.
        const machine = await read({ signal: limit, log });
        if (!machine) throw new CloudError('the VM does not exist');
        [address, lastSeen, failures] = [chooseAddress(machine, settings), addressesOf(machine), 0];
      } catch (error) {
        lastSeen = `the last look failed: ${messageOf(error)}`;
        if (++failures === MOST_FAILED_POLLS)
          throw new CloudError(`${failures} looks in a row failed: ${messageOf(error)}`, { cause: error });
      }
    }
    return address;
  });
}
