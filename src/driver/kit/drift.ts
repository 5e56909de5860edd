// How a drift reads, and what corrects it.
import type { Drift, Fix } from '../contract.ts';

export function describeDrift({ setting, actual, configured, text }: Drift): string {
  return text ?? `${setting} is ${actual}, not ${configured}`;
}

/** The same words in a plan and in a run's warning. */
export function driftText(drift: Drift): string {
  return `drift: ${describeDrift(drift)}`;
}

/** Whether `--update` corrects it. */
export function isUpdatable({ fix }: Drift): boolean {
  return fix === 'update' || fix === 'restart';
}

export function fixedBy(fix: Fix | undefined, drift: readonly Drift[]): Drift[] {
  return drift.map((one) => ({ ...one, fix }));
}

/** For drift that cloudctl does not correct. `why` follows its text, which `--update` gives as its reason to leave the VM alone. */
export function unfixable(why: string, drift: readonly Drift[]): Drift[] {
  return drift.map((one) => {
    const { setting, configured, actual } = one;
    return { setting, configured, actual, text: `${describeDrift(one)}, and ${why}` };
  });
}
