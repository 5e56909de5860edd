import { whyProtected } from '../../discover/protection.ts';
import type { Context } from '../../driver/contract.ts';
import type { Target } from '../../plan/targets.ts';
import type { Data } from '../../support/data.ts';
import { CloudError } from '../../support/errors.ts';
import type { Run } from '../run.ts';

/** `-a unprotect`. The mark then overrules the setting, until an update applies that again. */
export async function unprotect(run: Run, target: Target, { log }: Context): Promise<Data> {
  const { provider, machine } = target;
  const { providers } = run;
  // With a map, the node's before_destroy is at hand, but it will not be for a later --prune.
  if (!whyProtected(run, target) && !whyProtected(run, { provider, machine })) return 'It was not protected.';
  const cloud = providers.cloud(provider);
  const mark = machine.presumed ? undefined : machine.mark;
  if (!mark)
    throw new CloudError('it has no mark, and only its settings protect it; set protect: False there');
  if (!cloud.mark) throw new CloudError(`${provider.driverName} cannot change the mark of a VM`);
  await providers.withListTimeout(async ({ signal }) =>
    cloud.mark?.(machine, { ...mark, protect: false, hookIn: undefined }, { signal, log }),
  );
  return 'It is no longer protected.';
}
