import { dirname, normalize } from "node:path/posix";
import { fail } from "../fail.ts";

export interface Member {
  /** Relative to the target, without a final slash. */
  path: string;
  isDirectory: boolean;
}

export type Format = "tar" | "zip";

const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v", "\\": "\\" };

/** The names in what `tar -t` or `unzip -l` printed. */
export function namesIn(listing: Buffer, format: Format): string[] {
  if (format === "zip")
    return Array.from(listing.toString().matchAll(/^ *\d+ +[\d-]+ \d\d:\d\d {3}(.*)$/gm), ([, name = ""]) => name);
  const unescape = (line: string): string =>
    line.replace(
      /\\([0-7]{3}|[abfnrtv\\])/g,
      (_all, code: string) => ESCAPES[code] ?? String.fromCharCode(Number.parseInt(code, 8)),
    );
  return listing
    .toString("latin1")
    .split("\n")
    .filter(Boolean)
    .map((line) => Buffer.from(unescape(line), "latin1").toString());
}

/** What extraction creates, implied directories included. Refuses an archive that could write outside its target. */
export function membersOf(names: readonly string[], strippedParts: number): Member[] {
  const members = new Map<string, boolean>();
  const refuse = (name: string): never =>
    fail(`The archive's entry ${name} would be written outside the target directory.`);
  for (const name of names) {
    if (name.startsWith("/") || name.split("/").includes("..")) refuse(name);
    const path = normalize(name.split(/\/+/).slice(strippedParts).join("/")).replace(/\/$/, "");
    for (
      let [item, isDirectory] = [path, name.endsWith("/")];
      item !== ".";
      [item, isDirectory] = [dirname(item), true]
    ) {
      // An entry below one that is not a directory could only get there through a symlink.
      if (members.get(item) === !isDirectory) refuse(name);
      members.set(item, isDirectory);
    }
  }
  return Array.from(members, ([path, isDirectory]) => ({ path, isDirectory }));
}
