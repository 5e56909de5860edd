import { choice, kinds, oneOrMore } from 'cloudctl/driver';
import * as z from 'zod';

const ipv4 = z.string().refine((text) => z.regexes.ipv4.test(text), 'must be an IPv4 address');

function isMask(text: string): boolean {
  const bits = text.split('.').map((octet) => Number(octet).toString(2).padStart(8, '0'));
  return z.regexes.ipv4.test(text) && /^1+0*$/.test(bits.join(''));
}

const disk = z
  .object({
    size: z.number().positive().optional(),
    // `dependent` is salt-cloud's word for vSphere's `persistent`.
    mode: choice('persistent', 'dependent', 'independent_persistent', 'independent_nonpersistent')
      .transform((mode) => (mode === 'dependent' ? 'persistent' : mode))
      .optional(),
    thin_provision: kinds.flag.optional(),
    eagerly_scrub: kinds.flag.optional(),
    datastore: kinds.text.optional(),
    controller: kinds.text.optional(),
  })
  .refine(
    (given) => !(given.thin_provision && given.eagerly_scrub),
    'cannot be both thin_provision and eagerly_scrub',
  );

const card = z
  .object({
    name: kinds.text.optional(),
    switch_type: choice('standard', 'distributed').optional(),
    adapter_type: choice('vmxnet', 'vmxnet2', 'vmxnet3', 'e1000', 'e1000e').optional(),
    mac: z
      .string()
      .regex(/^[\da-f]{2}(?::[\da-f]{2}){5}$/i, 'must be six pairs of hex digits, with colons')
      .optional(),
    ip: ipv4.optional(),
    subnet_mask: z.string().refine(isMask, 'must be a mask such as 255.255.255.0').optional(),
    gateway: oneOrMore(ipv4).optional(),
    domain: kinds.text.optional(),
  })
  .refine(({ ip, subnet_mask: mask }) => ip === undefined || mask !== undefined, { path: ['subnet_mask'] });

const scsi = z.object({
  type: choice('lsilogic', 'lsilogic_sas', 'paravirtual').optional(),
  bus_sharing: choice('virtual', 'physical', 'no').optional(),
});

const cd = z
  .object({
    device_type: choice('datastore_iso_file', 'client_device').optional(),
    iso_path: z
      .string()
      .regex(/^\[[^\]]*\] ?\S/, "must be such as '[datastore] dir/x.iso', in quotes")
      .optional(),
    mode: choice('passthrough', 'atapi').optional(),
    controller: kinds.text.optional(),
  })
  .refine(({ device_type: type, iso_path: path }) => type !== 'datastore_iso_file' || path !== undefined, {
    path: ['iso_path'],
  });

function byLabel<T>(device: z.ZodType<T>): z.ZodType<Record<string, T>> {
  return z.record(z.string(), device).default({});
}

export const devices = z.object({
  disk: byLabel(disk),
  network: byLabel(card),
  scsi: byLabel(scsi),
  ide: byLabel(z.object({})),
  cd: byLabel(cd),
});

export type Devices = z.output<typeof devices>;
export type Section = keyof Devices;
export type DiskSettings = z.output<typeof disk>;
export type CardSettings = z.output<typeof card>;
export type ScsiSettings = z.output<typeof scsi>;
export type CdSettings = z.output<typeof cd>;

export const NO_DEVICES: Devices = devices.parse({});
