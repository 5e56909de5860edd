// The ways to read a VM: alone, in a list, and as its instance view.
import { known } from '../failures.js';
import { page, upperCaseGroup } from '../paging.js';
import { same, timestamp, VM } from '../store.js';

function provisioningStatus(state, failure) {
  const code = `ProvisioningState/${state.toLowerCase()}`;
  if (state === 'Succeeded')
    return { code, level: 'Info', displayStatus: 'Provisioning succeeded', time: timestamp() };
  if (state !== 'Failed') return { code, level: 'Info', displayStatus: state };
  return {
    code: `${code}/${failure?.code ?? 'InternalExecutionError'}`,
    level: 'Error',
    displayStatus: 'Provisioning failed',
    message: failure?.message,
    time: timestamp(),
  };
}

function instanceView(cloud, vm) {
  const { power, failure, generation } = cloud.store.hidden(vm);
  const { provisioningState, storageProfile, osProfile } = vm.properties;
  const disks = [storageProfile?.osDisk ?? [], storageProfile?.dataDisks ?? []].flat();
  return {
    computerName: power === 'running' ? osProfile?.computerName : undefined,
    disks: disks.map(({ name }) => ({ name, statuses: [provisioningStatus('Succeeded')] })),
    hyperVGeneration: generation,
    statuses: [
      provisioningStatus(provisioningState, failure),
      ...(power ? [{ code: `PowerState/${power}`, level: 'Info', displayStatus: `VM ${power}` }] : []),
    ],
  };
}

/** A deallocated VM does not show the sizes and types of its disks. */
function shown(cloud, vm) {
  if (cloud.store.hidden(vm).power !== 'deallocated') return vm;
  const copy = structuredClone(vm);
  const { osDisk, dataDisks } = copy.properties.storageProfile;
  for (const disk of [osDisk, ...dataDisks]) {
    delete disk.diskSizeGB;
    delete disk.managedDisk?.storageAccountType;
  }
  return copy;
}

export function getVm(cloud, { id, query }) {
  const vm = cloud.store.need(id);
  const properties = { ...shown(cloud, vm).properties };
  for (const part of query.$expand?.split(',') ?? []) {
    if (same(part, 'instanceView')) properties.instanceView = instanceView(cloud, vm);
    else if (same(part, 'userData')) properties.userData = cloud.store.hidden(vm).userData;
    else throw known('BadRequest', `The value '${part}' of $expand is not valid.`);
  }
  return { status: 200, body: { ...vm, properties } };
}

export function getInstanceView(cloud, { id }) {
  return { status: 200, body: instanceView(cloud, cloud.store.need(id.split('/').slice(0, -1).join('/'))) };
}

/** A VM as the subscription-wide list has it, with the group upper-cased in its own and its disks' ids. */
function upperCased(vm) {
  const copy = structuredClone(vm);
  const { osDisk, dataDisks = [] } = copy.properties.storageProfile ?? {};
  for (const holder of [copy, ...[osDisk, ...dataDisks].map((disk) => disk?.managedDisk)])
    if (holder?.id) holder.id = upperCaseGroup(holder.id);
  return copy;
}

export function listVms(cloud, request) {
  if (request.query.$expand)
    throw known(
      'BadRequest',
      'Expand Instance View is only supported when Virtual Machine Scale Set resource filter is applied.',
    );
  const vms = cloud.store.list(VM, request.scope).filter(({ name }) => !cloud.unlisted.has(name));
  if (request.scope !== cloud.scope) return page(cloud, request, vms, (vm) => shown(cloud, vm));
  if (!same(request.query.statusOnly, 'true'))
    return page(cloud, request, vms, (vm) => upperCased(shown(cloud, vm)));
  return page(cloud, request, vms, (vm) => {
    const { name, id, type, location } = vm;
    return {
      name,
      id: upperCaseGroup(id),
      type,
      location,
      properties: { instanceView: instanceView(cloud, vm) },
    };
  });
}
