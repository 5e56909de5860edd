import type { VmSpec } from '../config/spec.ts';
import type { Machine, Mark } from '../driver/machine.ts';
import { blockedNode, type Blocked, type Build } from './changes.ts';
import { unacceptedKeyProblem, type KeyFacts } from './key-facts.ts';
import { tasksOf } from './tasks.ts';

/** Where the settings of a VM that exists were taken from. */
export type SettingsSource = 'map' | 'typed profile' | 'mark';

/** For a message that asks for a VM's map. */
export function mapOf({ map }: Mark): string {
  return map === undefined ? 'that map' : `that map (${map})`;
}

/** `-a bootstrap`. The accepted key is replaced unasked only if the mark shows it to be this machine's. */
export function changeToBootstrap(
  spec: VmSpec,
  existing: Machine,
  facts: KeyFacts,
  source: SettingsSource,
): Build | Blocked {
  const { id } = spec.minion;
  const { mark } = existing;
  const accepted = facts.acceptedKeys.get(id);
  if (!spec.settings.deploy) return blockedNode(spec, 'its settings say deploy: False');
  if (existing.power === 'stopped' && !existing.halfMade)
    return blockedNode(spec, 'it is stopped; start it first');
  if (source !== 'map' && !facts.replaceKey && accepted === undefined && mark?.keys && !mark.unfinished)
    return blockedNode(
      spec,
      `no key of '${id}' is accepted here; if its master is a map's, name ${mapOf(mark)} with -m, and otherwise give --replace-key`,
    );
  const isItsOwn =
    mark?.minionId === id &&
    ((mark.unfinished && !mark.undeployed) || mark.keys?.includes(accepted ?? '') === true);
  const replaceKey = facts.replaceKey || facts.unfinishedOnMaster.has(spec) || isItsOwn;
  if (accepted !== undefined && spec.getsKey && !replaceKey)
    return blockedNode(
      spec,
      `a key for minion '${id}' is accepted, and nothing shows that it is this VM's; if it is, --replace-key replaces it`,
    );
  const problem = unacceptedKeyProblem(spec, mark, facts, { ownsPending: mark?.unfinished === true });
  if (problem !== undefined) return blockedNode(spec, problem);
  // A mark that names its site would also say so if its node had had settings of its own.
  const checksHostSettings = source === 'mark' && mark?.site === undefined;
  return {
    kind: 'finish',
    name: spec.name,
    after: [],
    spec,
    existing,
    tasks: tasksOf(spec).filter(
      (task) => task !== 'after_create' || (mark?.unfinished && mark.remaining?.includes(task)),
    ),
    again: true,
    replaceKey,
    accepted,
    force: true,
    checksHostSettings,
  };
}
