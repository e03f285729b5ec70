import { defineFact, type FactReader, linesOf, partsOf, PATH_LIMITS, sh } from "../api.ts";
import { decode, encode } from "../shared/file/edit.ts";
import { realPathOf } from "../shared/file/facts.ts";

export interface Mount {
  point: string;
  source: string;
  fstype: string;
  options: string[];
}

/** Decodes a field of /proc/mounts or /etc/fstab. Both write a space as `\040`, and each escape stands for one byte. */
export function unescaped(field: string): string {
  if (!field.includes("\\")) return field;
  const bytes = encode(field)
    .toString("latin1")
    .replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
  return decode(Buffer.from(bytes, "latin1"));
}

export const escaped = (field: string): string =>
  field.replace(/[ \t-\r\\]|^#/g, (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`);

export const mountsFact = defineFact<Mount[]>({
  describe: () => "list the mounts",
  ask: () => sh`cat /proc/self/mounts`,
  parse: (output) => [
    linesOf(output).map((line) => {
      const [source = "", point = "", fstype = "", options = ""] = line.split(" ").map(unescaped);
      return { source, point, fstype, options: options.split(",") };
    }),
  ],
});

export const realPathFact = defineFact<string>({
  describe: (path) => `resolve ${path}`,
  timeLimits: PATH_LIMITS,
  ask: (paths) =>
    sh`for path in ${paths}; do printf '%s\0' "$(${realPathOf(sh`"$path"`)} 2>/dev/null || printf %s "$path")"; done`,
  parse: (output) => partsOf(output),
});

/** Resolves a device, however it is named: by label, through a symlink, or as the file behind a loop device. */
export const deviceFact = defineFact<string>({
  describe: (device) => `find the device ${device}`,
  ask: (devices) => sh`for device in ${devices}; do
      case $device in UUID=* | LABEL=* | PARTUUID=* | PARTLABEL=*) device=$(findfs "$device" 2>/dev/null || printf %s "$device") ;; esac
      case $device in /dev/loop*) device=$(cat "/sys/block/\${device#/dev/}/loop/backing_file" 2>/dev/null || printf %s "$device") ;; esac
      case $device in //*) ;; /*) device=$(${realPathOf(sh`"$device"`)} || printf %s "$device") ;; esac
      printf '%s\0' "\${device%/}"
    done`,
  parse: (output) => partsOf(output),
});

/** Finds the topmost mount at a path. A path that is listed as it stands is not resolved: its server may be dead. */
export async function mountAt(path: string, host: FactReader): Promise<Mount | undefined> {
  const mounts = await host.read(mountsFact());
  const listed = (wanted: string): Mount | undefined => mounts.findLast(({ point }) => point === wanted);
  return listed(path) ?? listed(await host.read(realPathFact(path)));
}

/** Finds the mount that a path is on. */
export async function mountHolding(path: string, host: FactReader): Promise<Mount | undefined> {
  const [mounts, real] = await Promise.all([host.read(mountsFact()), host.read(realPathFact(path))]);
  const above = mounts.filter(({ point }) => point === "/" || `${real}/`.startsWith(`${point}/`));
  return above.toSorted((one, other) => one.point.length - other.point.length).at(-1);
}
