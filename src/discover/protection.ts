import type { SpecBuilder } from '../config/spec.ts';
import type { Destroy } from '../plan/changes.ts';
import type { Target } from '../plan/targets.ts';
import { specOf } from './existing-vms.ts';

export const PROTECTED =
  'it is protected; to lift that, run -a unprotect, or set protect: False and apply its map with --update';

/** The setting counts from the moment that it is typed, until the mark says otherwise. */
export function isProtected(specs: SpecBuilder, target: Target): boolean {
  return target.machine.mark?.protect ?? specOf(specs, target).settings.protect;
}

export function withProtection(specs: SpecBuilder, change: Destroy): Destroy {
  return isProtected(specs, change.target) ? { ...change, refusal: PROTECTED } : change;
}
