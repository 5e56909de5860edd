// A VM's notes and advanced options. Either may hold a secret, so their drift shows no values.
import type { Drift } from 'cloudctl/driver';
import { ALL_OPTIONS } from '../inventory/vm.ts';
import { optionOf } from '../specs/creation.ts';
import type { Comparison } from './devices.ts';

/** What cloud-init leaves of a `guestinfo` value that it was told to redact. */
const REDACTED = /^(?:---|\s+)$/;

function unlike(setting: string, actual: string | undefined): Drift {
  return {
    setting,
    configured: 'what is configured now',
    actual: actual ? 'something else' : 'unset',
    fix: 'update',
  };
}

/** vSphere stores every option as text, in its own spelling. */
function normal(text: string): string {
  if (/^(?:true|false)$/i.test(text)) return text.toLowerCase();
  return /^-?\d+\.\d+$/.test(text) ? String(Number(text)) : text.trim();
}

function optionDiffers(key: string, configured: string, actual: string | undefined): boolean {
  const isForGuest = /^guestinfo\./i.test(key);
  // vSphere drops, without a word, an option that stands for one of its own fields, such as `mem.hotadd`.
  if (actual === undefined) return isForGuest && configured !== '';
  return !(isForGuest && REDACTED.test(actual)) && normal(actual) !== normal(configured);
}

export async function optionDrift({ lookups, vm, settings, signal }: Comparison): Promise<Drift[]> {
  if (!settings.extra_config?.size) return [];
  const options =
    vm.props.get(ALL_OPTIONS) ??
    (await lookups.vsphere.inventory.options.of(vm.ref, signal)).get(ALL_OPTIONS);
  if (!options) return [];
  const values = new Map(
    options.children.map((one) => [one.at('key')?.text.toLowerCase(), one.at('value')?.text]),
  );
  return [...settings.extra_config].flatMap(([name, value]) => {
    const key = String(name);
    const actual = values.get(key.toLowerCase());
    return optionDiffers(key, optionOf(value).text, actual) ? unlike(`extra_config.${key}`, actual) : [];
  });
}

/** Backup programs add lines of their own to the notes. */
export function annotationDrift({ vm, settings: { annotation } }: Comparison): Drift[] {
  const words = (text: string): string => text.trim().replace(/\s+/g, ' ');
  const actual = vm.props.get('config.annotation')?.text ?? '';
  return annotation === undefined || words(actual).includes(words(annotation))
    ? []
    : [unlike('annotation', actual)];
}
