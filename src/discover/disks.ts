import pLimit from 'p-limit';
import type { Destroy } from '../plan/changes.ts';
import { specOf } from './existing-vms.ts';
import type { Discovery } from './providers.ts';

const QUESTIONS_AT_ONCE = 16;

/**
 * The same destroys, each with what becomes of its disks, if a plan or a prompt is to show that. A cloud that cannot say does
 * not stop a destroy. A replacement promises to keep disks, so its cloud is always asked, and must answer.
 */
export async function withDisks(
  { config, specs, providers, progress, isPreview }: Discovery & { readonly isPreview: boolean },
  changes: readonly Destroy[],
): Promise<readonly Destroy[]> {
  const isShown = isPreview || !config.settings.assume_yes;
  return pLimit(QUESTIONS_AT_ONCE).map(changes, async (change) => {
    const { target, isReplaced } = change;
    const cloud = providers.cloud(target.provider);
    if (!cloud.disks || change.refusal !== undefined || !(isShown || isReplaced)) return change;
    const settings = specOf(specs, target).driverSettings;
    const fromMap = target.spec !== undefined;
    try {
      const found = await providers.withListTimeout(async (context) =>
        cloud.disks?.(target.machine, settings, { ...context, fromMap, isReplaced }),
      );
      if (!found) return change;
      const { refusal, ...disks } = found;
      return { ...change, disks, refusal };
    } catch (error) {
      progress.signal.throwIfAborted();
      const problem = `cannot tell which of its disks go: ${progress.describe(error)}`;
      if (isReplaced) return { ...change, refusal: problem };
      progress.log('warning', problem, change.name);
      return change;
    }
  });
}
