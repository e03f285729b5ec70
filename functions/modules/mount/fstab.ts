import { normalize } from "node:path/posix";
import type { Action } from "../api.ts";
import { type ConfigFile, saveLines } from "../shared/config-file.ts";
import { withLine, withoutReturn, wordsIn } from "../shared/file/lines.ts";
import { escaped, unescaped } from "./facts.ts";

export const FSTAB_FIELDS = ["device", "name", "fstype", "opts", "dump", "pass_num"] as const;

export type FstabField = (typeof FSTAB_FIELDS)[number];
export type FstabEntry = Record<FstabField, string>;

/** Splits a line into its fields, without any comment after them. */
function fieldsIn(line: string): string[] {
  const words = wordsIn(line).slice(0, FSTAB_FIELDS.length);
  const comment = words.findIndex((word) => word.startsWith("#"));
  return comment < 0 ? words : words.slice(0, comment);
}

/** Parses a line of fstab. As in libmount, the last three fields may be left out. */
export function parseEntry(line: string): FstabEntry | undefined {
  const [device = "", name = "", fstype, opts = "defaults", dump = "0", pass_num = "0"] = fieldsIn(line).map(unescaped);
  return fstype === undefined ? undefined : { device, name, fstype, opts, dump, pass_num };
}

function comparable(field: FstabField, value: string): string {
  if (field === "name") return normalize(value).replace(/(?<=.)\/$/, "");
  return field === "device" ? value.replace(/^([A-Z]+=)(["'])(.*)\2$/, "$1$3") : value;
}

const agrees = (entry: FstabEntry, wanted: Partial<FstabEntry>, field: FstabField): boolean =>
  comparable(field, entry[field]) === comparable(field, wanted[field] ?? "");

export function matching(wanted: Partial<FstabEntry>, fields: readonly FstabField[]): (line: string) => boolean {
  return (line) => {
    const entry = parseEntry(line);
    return entry !== undefined && fields.every((field) => agrees(entry, wanted, field));
  };
}

/** Whether an entry only changes the options of what another entry mounts at the same point. */
const isAdjustment = ({ device, name, opts }: FstabEntry): boolean =>
  opts.split(",").includes("remount") || comparable("name", device) === comparable("name", name);

const isMountedByHand = ({ opts }: FstabEntry): boolean =>
  opts.split(",").findLast((option) => option === "auto" || option === "noauto") === "noauto";

/**
 * Builds the test for the line that `wanted` replaces. It goes by mount point, which shows one file system, whereas a
 * device may be mounted in many places. Swap has no real point, so it goes by device. Devices may take turns at a
 * point, so another device's entry is replaced only if both would be mounted at boot.
 */
function recognising(wanted: FstabEntry): (line: string) => boolean {
  if (wanted.fstype === "swap") return matching(wanted, ["device"]);
  return (line) => {
    const entry = parseEntry(line);
    if (!entry || entry.fstype === "swap") return false;
    if (!agrees(entry, wanted, "device") && [entry, wanted].some(isMountedByHand)) return false;
    return agrees(entry, wanted, "name") && isAdjustment(entry) === isAdjustment(wanted);
  };
}

export function format(entry: FstabEntry): string {
  const [device, name, fstype, opts, dump, pass] = FSTAB_FIELDS.map((field) => escaped(entry[field]));
  return `${device}\t\t${name}\t${fstype}\t${opts}\t${dump} ${pass}`;
}

/** Changes the fields that differ, and keeps the line's columns and its comment. */
function corrected(line: string, wanted: FstabEntry): string {
  if (matching(wanted, FSTAB_FIELDS)(line)) return line;
  const [entry, { length }] = [parseEntry(line) ?? wanted, fieldsIn(line)];
  const missing = FSTAB_FIELDS.slice(length).map((field) => ` ${escaped(wanted[field])}`);
  let index = 0;
  return line.replace(/[^ \t]+/g, (word) => {
    const field = FSTAB_FIELDS[index++];
    if (!field || index > length) return word;
    return (agrees(entry, wanted, field) ? word : escaped(wanted[field])) + (index === length ? missing.join("") : "");
  });
}

/**
 * Adds an entry. systemd and `mount POINT` use a point's first entry, so it goes above any that are mounted by hand.
 */
function withNewEntry({ lines, carriageReturn }: ConfigFile, wanted: FstabEntry): string[] {
  const first = lines.findIndex((line) => {
    const entry = parseEntry(line);
    return entry !== undefined && agrees(entry, wanted, "name") && isMountedByHand(entry);
  });
  const isAbove = first >= 0 && wanted.fstype !== "swap" && !isAdjustment(wanted);
  return lines.toSpliced(isAbove ? first : lines.length, 0, format(wanted) + carriageReturn);
}

export function planEntry(
  file: ConfigFile,
  entry: FstabEntry,
  matchOn: readonly FstabField[] | undefined,
  keepsExisting = false,
): { change: "present" | "new" | "update"; actions: Action[] } {
  const isOurs = matchOn?.length ? matching(entry, matchOn) : recognising(entry);
  const ours = file.lines.filter(isOurs);
  const right = ours.find(matching(entry, FSTAB_FIELDS));
  if (keepsExisting ? ours.length > 0 : right !== undefined && ours.length === 1)
    return { change: "present", actions: [] };
  const old = right ?? ours[0];
  if (old === undefined) return { change: "new", actions: [saveLines(file, withNewEntry(file, entry))] };
  return { change: "update", actions: [saveLines(file, withLine(file, isOurs, corrected(withoutReturn(old), entry)))] };
}

export const withoutEntries = (file: ConfigFile, isOurs: (line: string) => boolean): Action =>
  saveLines(
    file,
    file.lines.filter((line) => !isOurs(line)),
  );
