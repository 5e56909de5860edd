import type { Context, Machine } from 'cloudctl/driver';
import { ifPresent } from './api/errors.ts';
import { COMPUTE_API, type Rest } from './api/rest.ts';
import { machineOf, Networking, powerStateOf } from './machine.ts';
import { instanceView, listOutlines, type Lists } from './outlines.ts';

/** The status list omits a power state now and then. Past this many, asking VM by VM would cost too much. */
const MOST_EXTRA_VIEWS = 20;

/** Every VM, from four paged lists, however many there are. When one of them fails, the others are stopped. */
export async function joinLists(
  rest: Rest,
  context: Context,
  read: (context: Context) => Promise<Lists> = (own) => listOutlines(rest, own),
): Promise<Machine[]> {
  const over = new AbortController();
  const signal = AbortSignal.any([context.signal, over.signal]);
  const [vms, statuses, nics, ips] = await read({ ...context, signal }).finally(() => over.abort());
  const views = new Map(statuses.map((status) => [status.id?.toLowerCase(), status.instanceView]));
  const unknown = vms
    .filter(({ id }) => powerStateOf(views.get(id?.toLowerCase())) === undefined)
    .slice(0, MOST_EXTRA_VIEWS);
  await Promise.all(
    unknown.map(async ({ id }) => {
      const view = await ifPresent(rest.get(`${id}/instanceView`, COMPUTE_API, instanceView, context));
      views.set(id?.toLowerCase(), view);
    }),
  );
  const networking = new Networking(nics, ips);
  return vms.map((vm) => machineOf(vm, networking, views.get(vm.id?.toLowerCase())));
}
