// Lists a guest's disks with all that can identify them. It reads sysfs too, since an image may lack its cloud's udev rules.
import type { GuestDisk } from '../../driver/mounts.ts';

/**
 * Prints lines of `DEVICE KEY VALUE`. The facts about a controller are found on the way up from the disk's device.
 * With NVMe multipathing that device is a subsystem, which has a link to the controller.
 */
export const LIST_DISKS = `show() { value=; [ ! -f "$2" ] || read -r value <"$2"; [ -z "$value" ] || printf '%s %s %s\\n' "$device" "$1" "$value"; } 2>/dev/null
for disk in /sys/block/*; do
  device=/dev/\${disk##*/}
  [ -e "$device" ] || continue
  echo "$device disk"
  show sectors "$disk/size"
  show serial "$disk/serial"
  show namespace "$disk/nsid"
  for start in "$disk/device" "$disk"/device/nvme[0-9]*; do
    cd -P "$start" 2>/dev/null || continue
    path=$PWD
    echo "$device address \${path##*/}"
    [ ! -f "$disk/nsid" ] || { show serial "$path/serial"; show controller "$path/model"; }
    while [ -n "$path" ]; do
      show controller "$path/label"
      show controller "$path/device_id"
      show port "$path/ata_port/\${path##*/}/port_no"
      [ ! -d "$path/sas_port" ] || for phy in "$path"/phy-*; do [ ! -e "$phy" ] || echo "$device phy \${phy##*:}"; done
      path=\${path%/*}
    done
  done
done
find /dev/disk -type l ! -name '*-part[0-9]*' 2>/dev/null | while IFS= read -r link; do
  printf '%s link %s\\n' "$(readlink -f "$link")" "$link"
done`;

/** virtio and NVMe tell the kernel of such changes. SCSI need not. */
export const RESCAN = `{ for bus in /sys/class/scsi_host/*/scan; do echo '- - -' >"$bus"; done
for disk in /sys/block/*/device/rescan; do echo 1 >"$disk"; done; } 2>/dev/null`;

const SECTOR_BYTES = 512;

function diskOf(device: string, facts: readonly (readonly string[])[]): GuestDisk {
  const all = (key: string): string[] => [
    ...new Set(facts.flatMap(([name, ...words]) => (name === key ? words.join(' ') : []))),
  ];
  const [, target, lun] = /^\d+:\d+:(\d+):(\d+)$/.exec(all('address')[0] ?? '') ?? [];
  const [port] = all('port');
  const [phy] = all('phy');
  const [namespace] = all('namespace');
  const [sectors] = all('sectors');
  return {
    device,
    capacity: sectors === undefined ? undefined : Number(sectors) * SECTOR_BYTES,
    links: all('link'),
    serial: all('serial')[0],
    controller: all('controller'),
    scsi: target === undefined ? undefined : { target: Number(target), lun: Number(lun) },
    ataPort: port === undefined ? undefined : Number(port) - 1,
    sasPhy: phy === undefined ? undefined : Number(phy),
    namespace: namespace === undefined ? undefined : Number(namespace),
  };
}

export function disksIn(lines: readonly string[]): GuestDisk[] {
  const rows = lines.map((line) => line.trimEnd().split(' '));
  const factsOf = (device: string): string[][] =>
    rows.filter(([first]) => first === device).map((row) => row.slice(1));
  return rows.flatMap(([device = '', key]) => (key === 'disk' ? diskOf(device, factsOf(device)) : []));
}
