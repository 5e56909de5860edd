// A VM as salt-cloud's listings show it.
import type { Data, Fields } from 'cloudctl/driver';
import type { Props } from '../soap/properties.ts';
import type { Value } from '../soap/value.ts';

export const UNKNOWN = 'N/A';

export const SUMMARY_PATHS = [
  'runtime.powerState',
  'config.guestFullName',
  'config.hardware.numCPU',
  'config.hardware.memoryMB',
  'guest.ipAddress',
];

export const DEVICES = 'config.hardware.device';

/** The property that shows each of these settings. */
export const FEATURE_PATHS = {
  cores_per_socket: 'config.hardware.numCoresPerSocket',
  cpu_hot_add: 'config.cpuHotAddEnabled',
  cpu_hot_remove: 'config.cpuHotRemoveEnabled',
  mem_hot_add: 'config.memoryHotAddEnabled',
  nested_hv: 'config.nestedHVEnabled',
  vpmc: 'config.vPMCEnabled',
};

export const VMX_PATH = 'config.files.vmPathName';
export const HOT_MEMORY_LIMIT = 'config.hotPlugMemoryLimit';
export const HOT_MEMORY_STEP = 'config.hotPlugMemoryIncrementSize';

export const HARDWARE_PATHS = [
  DEVICES,
  'network',
  'snapshot',
  'runtime.host',
  VMX_PATH,
  HOT_MEMORY_LIMIT,
  HOT_MEMORY_STEP,
  ...Object.values(FEATURE_PATHS),
];

export const DETAIL_PATHS = [VMX_PATH, DEVICES, 'guest.toolsStatus', 'layoutEx.file', 'summary.storage'];

export function summaryOf(name: string, props: Props): Fields {
  const image = props.get('config.guestFullName')?.text;
  const ip = props.get('guest.ipAddress')?.text;
  const cpu = props.get('config.hardware.numCPU')?.number ?? UNKNOWN;
  const megabytes = props.get('config.hardware.memoryMB')?.number;
  const memory = megabytes === undefined ? UNKNOWN : `${megabytes} MB`;
  return {
    id: name,
    image: image === undefined ? UNKNOWN : `${image} (Detected)`,
    size: `cpu: ${cpu}\nram: ${memory}`,
    size_dict: { cpu, memory },
    state: props.get('runtime.powerState')?.text ?? UNKNOWN,
    private_ips: ip ? [ip] : [],
    public_ips: [],
  };
}

function deviceFields(device: Value): Fields {
  const connectable = device.at('connectable');
  const disk = device.type === 'VirtualDisk' ? device : undefined;
  return {
    key: device.at('key')?.number,
    label: device.at('deviceInfo.label')?.text,
    summary: device.at('deviceInfo.summary')?.text,
    // salt-cloud shows the Python class, which for a few devices lacks this word.
    type: device.type?.replace(/^VirtualMachine/, 'Virtual'),
    unitNumber: device.at('unitNumber')?.number || undefined,
    startConnected: connectable?.at('startConnected')?.flag,
    allowGuestControl: connectable?.at('allowGuestControl')?.flag,
    connected: connectable?.at('connected')?.flag,
    status: connectable && (connectable.at('status')?.text ?? null),
    controllerKey: device.at('controllerKey')?.number || undefined,
    addressType: device.at('addressType')?.text,
    macAddress: device.at('macAddress')?.text,
    busNumber: device.at('busNumber')?.number,
    deviceKeys: device.at('busNumber') && device.all('device').map(({ number }) => number),
    videoRamSizeInKB: device.at('videoRamSizeInKB')?.number,
    capacityInKB: disk?.at('capacityInKB')?.number,
    diskMode: disk?.at('backing.diskMode')?.text,
    fileName: disk?.at('backing.fileName')?.text,
  };
}

function fileEntry(file: Value): [number, Data] {
  const key = file.at('key')?.number ?? 0;
  return [
    key,
    { key, name: file.at('name')?.text, size: file.at('size')?.number, type: file.at('type')?.text },
  ];
}

function ipsOf(nic: Value): string[] {
  return nic.all('ipAddress').map(({ text }) => text);
}

function networkEntry(nic: Value): [string | null, Data] {
  const fields = {
    connected: nic.at('connected')?.flag,
    ip_addresses: ipsOf(nic),
    mac_address: nic.at('macAddress')?.text ?? null,
  };
  return [nic.at('network')?.text ?? null, fields];
}

export function detailsOf(name: string, props: Props): Fields {
  const items = (path: string): readonly Value[] => props.get(path)?.children ?? [];
  const text = (path: string): string => props.get(path)?.text ?? UNKNOWN;
  const bytes = (field: string): Data => props.get('summary.storage')?.at(field)?.number ?? UNKNOWN;
  const devices = items(DEVICES);
  return {
    ...summaryOf(name, props),
    private_ips: items('guest.net').flatMap(ipsOf),
    devices: new Map(
      devices.map((device) => [
        device.at('deviceInfo.label')?.text ?? device.at('key')?.text ?? '',
        deviceFields(device),
      ]),
    ),
    storage: {
      committed: bytes('committed'),
      uncommitted: bytes('uncommitted'),
      unshared: bytes('unshared'),
    },
    files: new Map(items('layoutEx.file').map(fileEntry)),
    guest_id: text('config.guestId'),
    hostname: props.get('guest.hostName')?.text ?? 'None',
    mac_addresses: devices.flatMap((device) => device.at('macAddress')?.text ?? []),
    networks: new Map(items('guest.net').map(networkEntry)),
    path: text(VMX_PATH),
    tools_status: text('guest.toolsStatus'),
  };
}
