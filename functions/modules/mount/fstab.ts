import type { Action } from "../../engine/plan.ts";
import { asLine, type ConfigFile, saveLines, withLine } from "../system/config-file.ts";
import { escaped, unescaped } from "./facts.ts";

export const FSTAB_FIELDS = ["device", "name", "fstype", "opts", "dump", "pass_num"] as const;

export type FstabField = (typeof FSTAB_FIELDS)[number];
export type FstabEntry = Record<FstabField, string>;

/** One device can be mounted in many places with these, so an entry is known by its mount point. */
const KNOWN_BY_POINT = /^(none|tmpfs|sysfs|proc|fusectl|debugfs|securityfs|devtmpfs|cgroup|nfs4?|glusterfs|btrfs)$/;

export function matching(wanted: Partial<FstabEntry>, fields: readonly FstabField[]): (line: string) => boolean {
  const comparable = (field: FstabField, value: string): string =>
    field === "name" ? value.replace(/(?<=.)\/+$/, "") : value;
  return (line) => {
    const written = line.trim().split(/\s+/).map(unescaped);
    if (line.trimStart().startsWith("#") || written.length < 4) return false;
    return fields.every(
      (field) =>
        comparable(field, written[FSTAB_FIELDS.indexOf(field)] ?? "0") ===
        comparable(field, asLine(wanted[field] ?? "")),
    );
  };
}

export function planEntry(
  file: ConfigFile,
  entry: FstabEntry,
  matchOn: readonly FstabField[] | undefined,
): { change: "present" | "new" | "update"; actions: Action[] } {
  const isOurs = matching(entry, matchOn ?? [KNOWN_BY_POINT.test(entry.fstype) ? "name" : "device"]);
  if (file.lines.some(matching(entry, FSTAB_FIELDS))) return { change: "present", actions: [] };
  const [device, name, ...rest] = FSTAB_FIELDS.map((field) => escaped(entry[field]));
  const lines = withLine(file.lines, isOurs, `${device}\t\t${name}\t${rest[0]}\t${rest[1]}\t${rest[2]} ${rest[3]}`);
  return { change: file.lines.some(isOurs) ? "update" : "new", actions: [saveLines(file, lines)] };
}
