// What keeps a VM from being destroyed, until `-a unprotect` is run.
import type { Destroy } from '../plan/changes.ts';
import type { Target } from '../plan/targets.ts';
import { specOf } from './existing-vms.ts';
import type { Discovery } from './providers.ts';

type Services = Pick<Discovery, 'config' | 'specs'>;

export const PROTECTED =
  'it is protected; to lift that, run -a unprotect, or set protect: False and apply its map with --update';

/** The command itself is never taken from the mark, which anybody with access to the cloud can edit. */
function whyHookIsLost({ config }: Services, { machine: { mark }, spec }: Target): string | undefined {
  if (spec || !mark?.hookIn || mark.destroying) return undefined;
  const otherwise = 'or run -a unprotect to do without it';
  if (mark.hookIn === 'node')
    return `its before_destroy was set in its node; run -d with a map that has that node, ${otherwise}`;
  if (config.profiles.has(mark.profile)) return undefined;
  return `it has a before_destroy, and its profile '${mark.profile}' is gone; put that profile back, ${otherwise}`;
}

/** The setting `protect` counts from the moment that it is typed, until the mark says otherwise. */
export function whyProtected(services: Services, target: Target): string | undefined {
  const isProtected = target.machine.mark?.protect ?? specOf(services.specs, target).settings.protect;
  return isProtected ? PROTECTED : whyHookIsLost(services, target);
}

export function withProtection(services: Services, change: Destroy): Destroy {
  return { ...change, refusal: whyProtected(services, change.target) ?? change.refusal };
}
