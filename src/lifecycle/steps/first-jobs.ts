// `sync_after_install` and `start_action`
import { callOnHost, type JobResult } from '../../salt/jobs.ts';
import type { Data } from '../../support/data.ts';
import { CloudError } from '../../support/errors.ts';
import { acrossReboots } from '../host-login.ts';
import type { VmState } from '../state.ts';

/** Runs a job through the master if that is at hand, and otherwise on the host. `onReturn` is told even of a job that fails. */
export async function runJob(
  vm: VmState,
  call: readonly string[],
  onReturn?: (ret: Data) => void,
): Promise<void> {
  const { minion, settings } = vm.spec;
  const seconds = settings.start_action_timeout;
  const master = await vm.job.masters.of(vm.spec);
  const onHost = async (): Promise<JobResult> => {
    // A job must not run twice, so only a connection that had ended before it is made again.
    const os = await acrossReboots(vm, async (open) => open);
    return callOnHost((args) => os.saltCall(args, seconds), call);
  };
  const { ret, failure } = await (master ? master.run(minion.id, call, seconds) : onHost());
  if (ret !== undefined) onReturn?.(vm.services.config.redactor.scrubData(ret));
  if (failure !== undefined) throw new CloudError(failure);
}
