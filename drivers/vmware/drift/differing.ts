import type { Drift } from 'cloudctl/driver';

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
