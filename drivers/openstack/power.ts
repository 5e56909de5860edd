import { CloudError, messageOf, type Arguments, type Context, type Machine } from 'cloudctl/driver';
import { hasStatus, isOutcomeUnknown } from './api/errors.ts';
import type { Server } from './api/resources.ts';
import { hasTask, stateOf } from './machine.ts';
import type { Services } from './services.ts';
import { WAIT_SECONDS, type VmSettings } from './settings/vm.ts';

export type PowerAction = 'start' | 'stop' | 'reboot';

function actionBody(action: PowerAction, { type = 'soft' }: Arguments): object {
  if (action !== 'reboot') return { [`os-${action}`]: null };
  if (!/^(?:soft|hard)$/i.test(type)) throw new CloudError(`'type' must be soft or hard, not '${type}'`);
  return { reboot: { type: type.toUpperCase() } };
}

/** Resolves once the server is in the new state. A server that is in it already is a success. */
export async function changePower(
  { servers }: Services,
  action: PowerAction,
  { id }: Pick<Machine, 'id'>,
  args: Arguments,
  context: Context & { readonly settings: Partial<VmSettings> },
): Promise<true> {
  const wanted = action === 'stop' ? 'SHUTOFF' : 'ACTIVE';
  const once = action === 'reboot';
  try {
    await servers.change([id, 'action'], { method: 'POST', body: actionBody(action, args), once }, context);
  } catch (error) {
    if (once && isOutcomeUnknown(error))
      throw new CloudError(`${messageOf(error)}; it may be rebooting, so the request is not sent again`);
    if (once || !hasStatus(error, 409) || (await servers.get(id, context))?.status !== wanted) throw error;
    return true;
  }
  const seconds = context.settings.timeout ?? WAIT_SECONDS;
  const until = (server: Server | undefined): boolean => !hasTask(server);
  const server = await servers.watcher.wait(id, { seconds, failure: `did not ${action}`, until }, context);
  if (server?.status !== wanted) throw new CloudError(`the server is ${server ? stateOf(server) : 'gone'}`);
  return true;
}
