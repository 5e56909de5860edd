import { kinds, oneOrMore, type Values } from 'cloudctl/driver';
import * as z from 'zod';

const MAC = /^[\da-f]{2}(?:[:-]?[\da-f]{2}){5}$/i;

/** salt-cloud passes a list on to `network.wol`, which takes a port and a broadcast address after the MAC. */
const wakeTarget = oneOrMore(z.string())
  .refine(([mac = '']) => MAC.test(mac), 'must be a MAC address such as 00:53:00:12:34:56')
  .refine(
    ([, port = '9']) => /^\d+$/.test(port) && Number(port) > 0 && Number(port) < 65536,
    'must have a port as its second item',
  )
  .refine(
    ([, , address = '0.0.0.0', ...rest]) => z.regexes.ipv4.test(address) && rest.length === 0,
    'must have a broadcast address as its third and last item',
  )
  .transform(([mac = '', port = '9', address = '255.255.255.255']) => ({
    mac: mac.replace(/[:-]/g, ''),
    port: Number(port),
    address,
  }));

export const vmSettings = {
  wake_on_lan_mac: wakeTarget
    .optional()
    .describe(
      'Wake the host if it does not answer: a MAC address, or a list of MAC, UDP port and broadcast address.',
    ),
  wol_sender_node: kinds.text
    .optional()
    .describe("A host on the sleeper's network that sends the packet; this machine unless set."),
  wol_boot_wait: z
    .number()
    .min(0)
    .default(30)
    .describe('Seconds added to `ssh_connect_timeout` once the packet is sent.'),
  remove_config_on_destroy: kinds.flag
    .default(true)
    .describe("On destroy, disable the minion's service and delete its configuration file and keys."),
  shutdown_on_destroy: kinds.flag.default(false).describe('On destroy, shut the host down.'),
};

export type Settings = Values<typeof vmSettings>;
export type WakeTarget = z.output<typeof wakeTarget>;
