import type { Drift, Fix } from 'cloudctl/driver';

/** A setting that is not given, or a value that vSphere does not show, is no drift. */
export function differing(
  setting: string,
  configured: string | number | boolean | undefined,
  actual: string | undefined,
  unit: string = '',
): Drift[] {
  if (configured === undefined || !actual) return [];
  if (String(configured).toLowerCase() === actual.toLowerCase()) return [];
  return [{ setting, configured: `${configured}${unit}`, actual: `${actual}${unit}` }];
}

export function fixedBy(fix: Fix, drift: readonly Drift[]): Drift[] {
  return drift.map((one) => ({ ...one, fix }));
}

/** `--update` gives the text as its reason to leave the VM alone. */
export function unfixable(reason: string, drift: readonly Drift[]): Drift[] {
  return drift.map(({ setting, configured, actual }) => ({
    setting,
    configured,
    actual,
    text: `${setting} is ${actual}, not ${configured}, and ${reason}`,
  }));
}
