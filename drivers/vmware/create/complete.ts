// What is left of a create once its task has ended.
import { CloudError, keepingVm } from 'cloudctl/driver';
import { changePower } from '../actions/power.ts';
import { hasRun } from '../inventory/history.ts';
import type { Vm } from '../inventory/vm.ts';
import { attachOwed } from '../kept/attach.ts';
import { clearHalfMade } from '../write-mark.ts';
import { staysOff, type VmSettings } from '../settings/vm.ts';
import type { Vsphere } from '../vsphere.ts';
import type { CreateSpec } from './resolve.ts';

const PENDING_CUSTOMIZATION = 'config.tools.pendingCustomization';

/** The VM is complete by now, so it is kept if this fails. */
function finishCreate(vsphere: Vsphere, vm: Vm, settings: VmSettings, signal: AbortSignal): Promise<Vm> {
  return keepingVm({ signal }, async () => {
    await clearHalfMade(vsphere, vm, settings.annotation, signal);
    return vsphere.inventory.existing(vm, signal);
  });
}

function makeTemplate({ session, tasks }: Vsphere, { ref: on }: Vm, signal: AbortSignal): Promise<unknown> {
  return tasks.retryWhileBusy(on, () => session.change({ on, method: 'MarkAsTemplate' }, signal), signal);
}

/** An empty VM starts as neither running nor a template, and Storage DRS does not always heed `powerOn`. */
export async function complete(
  vsphere: Vsphere,
  made: Vm,
  settings: VmSettings,
  signal: AbortSignal,
): Promise<Vm> {
  const vm = await attachOwed(vsphere, made, settings, signal);
  if (!vm.isTemplate) {
    if (vm.stored?.template) await makeTemplate(vsphere, vm, signal);
    else if (!staysOff(settings) && vm.state !== 'poweredOn')
      await changePower(vsphere, vm.ref, 'poweredOn', signal);
  }
  return finishCreate(vsphere, vm, settings, signal);
}

async function lacksCustomization({ properties }: Vsphere, vm: Vm, signal: AbortSignal): Promise<boolean> {
  if (!vm.stored?.awaits?.customization) return false;
  const props = await properties.ofExisting(vm.ref, [PENDING_CUSTOMIZATION], signal);
  return !props.get(PENDING_CUSTOMIZATION)?.text;
}

/**
 * Completes a VM whose task was not seen to end, and which may since have been used. One request sets both the
 * mark and the hardware, so a marked VM has its hardware. It may still lack its customization.
 */
export async function resumeVm(
  vsphere: Vsphere,
  vm: Vm,
  settings: VmSettings,
  getSpec: () => Promise<CreateSpec>,
  signal: AbortSignal,
): Promise<Vm> {
  if (vm.isTemplate) return complete(vsphere, vm, settings, signal);
  const isOff = vm.state === 'poweredOff';
  const uncustomized = isOff && (await lacksCustomization(vsphere, vm, signal));
  const hasWork = isOff && (uncustomized || vm.stored?.template || !staysOff(settings));
  const leaveAsItIs = !hasWork || (await hasRun(vsphere, vm.ref, signal));
  if (leaveAsItIs === undefined)
    throw new CloudError(
      'it is off, and its events do not show whether it has ever run; start it, adopt it or destroy it',
    );
  if (leaveAsItIs)
    return finishCreate(vsphere, await attachOwed(vsphere, vm, settings, signal), settings, signal);
  const spec = uncustomized ? (await getSpec()).customization?.spec : undefined;
  const customize = (): Promise<unknown> =>
    vsphere.tasks.run({ on: vm.ref, method: 'CustomizeVM_Task', with: { spec } }, signal);
  if (spec) await vsphere.tasks.retryWhileBusy(vm.ref, customize, signal);
  return complete(vsphere, vm, settings, signal);
}
