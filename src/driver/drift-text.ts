import type { Drift } from './contract.ts';

export function describeDrift({ setting, actual, configured, text }: Drift): string {
  return text ?? `${setting} is ${actual}, not ${configured}`;
}

/** The same words in a plan and in a run's warning. */
export function driftText(drift: Drift): string {
  return `drift: ${describeDrift(drift)}`;
}
