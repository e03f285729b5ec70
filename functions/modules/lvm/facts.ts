import { type Command, Dict, type Fact, type FactReader, linesOf, sh } from "../api.ts";
import { realPathFact } from "../mount/facts.ts";
import { defineQuery } from "../shared/one-command.ts";

/** With no input, LVM answers no to each of its questions, such as whether to wipe a file system. */
export const lvm = (words: readonly string[]): Command =>
  sh`LC_ALL=C LVM_SUPPRESS_FD_WARNINGS=1 lvm ${words} </dev/null`;

/** A report always lists everything, because LVM fails in the same way for a missing name as for any other fault. */
const reportFact = defineQuery({
  describe: ([command]: string[]) => `run lvm ${command}`,
  ask: ([command, fields]) =>
    lvm([command!, "--noheadings", "--units=b", "--nosuffix", "--separator=|", "-o", fields!]),
  parse: (output) => linesOf(output).map((line) => line.trim().split("|")),
});

export interface PhysicalVolume {
  /** It is empty for a volume that is in no group. */
  group: string;
}

/** Finds the physical volume on each device, under whatever name LVM lists it. */
export async function physicalVolumes(
  devices: readonly string[],
  host: FactReader,
): Promise<(PhysicalVolume | undefined)[]> {
  const rows = await host.read(reportFact(["pvs", "pv_name,vg_name"]));
  const resolve = (paths: readonly string[]): Promise<string[]> =>
    Promise.all(paths.map((path) => host.read(realPathFact(path))));
  const [wanted, listed] = await Promise.all([resolve(devices), resolve(rows.map(([name]) => name!))]);
  return wanted.map((device) =>
    listed.includes(device) ? { group: rows[listed.indexOf(device)]![1] ?? "" } : undefined,
  );
}

export async function hasGroup(name: string, host: FactReader): Promise<boolean> {
  return (await host.read(reportFact(["vgs", "vg_name"]))).some(([group]) => group === name);
}

export interface LogicalVolume {
  bytes: bigint;
  extentBytes: bigint;
  /** LVM rounds a size up to a whole number of extents on each stripe. */
  stripes: bigint;
}

export async function logicalVolume(group: string, name: string, host: FactReader): Promise<LogicalVolume | undefined> {
  const rows = await host.read(reportFact(["lvs", "vg_name,lv_name,lv_size,vg_extent_size,segtype,data_stripes"]));
  const row = rows.findLast(([inGroup, named]) => inGroup === group && named === name);
  if (!row) return undefined;
  const [bytes, extentBytes, type = "", stripes] = row.slice(2);
  const isStriped = /^(striped|raid(0|4|5|6|10))/.test(type);
  return { bytes: BigInt(bytes!), extentBytes: BigInt(extentBytes!), stripes: isStriped ? BigInt(stripes!) : 1n };
}

/** Salt's names for the columns of `pvdisplay -c` and its relatives. */
const COLUMNS = {
  pv: `Physical Volume Device, Volume Group Name, Physical Volume Size (kB), Internal Physical Volume Number,
    Physical Volume Status, Physical Volume (not) Allocatable, Current Logical Volumes Here, Physical Extent Size (kB),
    Total Physical Extents, Free Physical Extents, Allocated Physical Extents`,
  vg: `Volume Group Name, Volume Group Access, Volume Group Status, Internal Volume Group Number, Maximum Logical Volumes,
    Current Logical Volumes, Open Logical Volumes, Maximum Logical Volume Size, Maximum Physical Volumes,
    Current Physical Volumes, Actual Physical Volumes, Volume Group Size (kB), Physical Extent Size (kB),
    Total Physical Extents, Allocated Physical Extents, Free Physical Extents, UUID`,
  lv: `Logical Volume Name, Volume Group Name, Logical Volume Access, Logical Volume Status, Internal Logical Volume Number,
    Open Logical Volumes, Logical Volume Size, Current Logical Extents Associated, Allocated Logical Extents,
    Allocation Policy, Read Ahead Sectors, Major Device Number, Minor Device Number`,
};

export const displayFact: (kind: keyof typeof COLUMNS) => Fact<[name: string, details: Dict][]> = defineQuery({
  describe: (kind) => `run lvm ${kind}display`,
  ask: (kind) => lvm([`${kind}display`, "-c"]),
  parse(output, kind) {
    const columns = COLUMNS[kind].split(/,\s+/);
    return linesOf(output)
      .map((line) => line.trim().split(":"))
      .filter((row) => row.length >= columns.length)
      .map((row) => [row[0]!, new Dict(columns.map((column, index) => [column, row[index]!]))]);
  },
});

/** Describes what was just made, as Salt does. */
export async function created(kind: "vg" | "lv", name: string, message: string, host: FactReader): Promise<Dict> {
  const details = (await host.read(displayFact(kind))).filter(([listed]) => listed === name);
  return new Dict([...details, [`Output from ${kind}create`, message]]);
}
