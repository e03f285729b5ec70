import { basename } from "node:path/posix";
import { matchesGlob } from "../../language/match/glob.ts";
import { compilePattern } from "../../language/values/regex.ts";
import { defineFunction, integer, proberOf, READS, sh, text, type Value, z } from "../api.ts";
import { expandHome } from "../shared/file/facts.ts";
import { readLongAnswer } from "./long-answer.ts";
import { despiteVanishing } from "./raw-paths.ts";
import { expandGlob } from "./read-functions.ts";
import { parseStats, withStats } from "./stat-listing.ts";
import { parseRawMode } from "./tree-fact.ts";

const PRINTABLE = ["path", "name", "size", "type", "mode", "mtime", "user", "group"] as const;
const BYTES: Record<string, number> = { b: 1, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30, t: 2 ** 40 };
const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

const words = text.transform((given) => given.split(/[\s,]+/).filter(Boolean));

const args = z.object({
  path: text.describe("Where to start. It may be a glob."),
  name: text.optional().describe("A glob that the name must match."),
  iname: text.optional().describe("The same, in any case."),
  regex: text.optional().describe("A pattern that the start of the name must match."),
  iregex: text.optional().describe("The same, in any case."),
  type: text.optional().describe("Letters among f, d, l, b, c, p and s. A symlink counts as what it points to."),
  owner: words.optional().describe("Users, of whom one must be the owner."),
  group: words.optional().describe("Groups, of which one must be the group."),
  size: text
    .pipe(z.string().regex(/^[+-]?\d+(\.\d+)?[bkmgt]?$/i, "must be a size, such as +10m"))
    .optional()
    .describe("A size such as 10k: + for at least, - for at most."),
  mtime: text
    .pipe(z.string().regex(/^[+-]?(\d+(\.\d+)?[wdhms]?\s*)+$/i, "must be an interval, such as -1w2d"))
    .optional()
    .describe("An age such as 30d: at least that old, or with - at most."),
  mindepth: integer.default(0).describe("How far down to start."),
  maxdepth: integer.optional().describe("How far down to go."),
  print: words
    .pipe(z.array(z.enum(PRINTABLE, `may hold ${PRINTABLE.join(", ")}`)))
    .default(["path"])
    .describe("What to give for each match."),
});
type Arguments = z.output<typeof args>;

type Found = Record<"path" | "name" | "type" | "user" | "group" | "uid" | "gid", string> &
  Record<"size" | "mode" | "mtime", bigint>;

export const find = defineFunction("file.find", {
  ...READS,
  summary: "Finds files by name, type, owner, size and age.",
  args,
  async run(given, context): Promise<Value> {
    const depth = given.maxdepth === undefined ? [] : ["-maxdepth", String(given.maxdepth)];
    const search = withStats(
      sh`find -H "$path" -mindepth ${String(given.mindepth)} ${depth}`,
      "%f/%s/%Y/%U/%G/%u/%g",
      true,
    );
    const run = sh`date +%s; ${expandGlob(await expandHome(given.path, proberOf(context)))}
      for path; do
        case $path in -*) path=./$path ;; esac
        [ ! -e "$path" ] || ${despiteVanishing(search)} || exit
      done`;
    const output = (await readLongAnswer(run, `search ${given.path}`, proberOf(context))).toString();
    const now = Number.parseInt(output);
    return parseListing(output.slice(output.indexOf("\n") + 1))
      .filter((found) => matches(given, found, now))
      .toSorted((a, b) => (a.path < b.path ? -1 : 1))
      .map((found) => given.print.map((field) => found[field]))
      .map((fields) => (fields.length === 1 ? (fields[0] ?? null) : fields));
  },
});

function parseListing(output: string): Found[] {
  return parseStats(output).map(([path, stats]) => {
    const [raw = "", size = "", mtime = "", user = "", group = "", uid = "", gid = ""] = stats.split("/");
    const { kind, mode } = parseRawMode(raw);
    const numbers = { size: BigInt(size), mtime: BigInt(mtime), mode: BigInt(`0o${mode.slice(1)}`) };
    return { path, name: basename(path), type: kind.charAt(0), user, group, uid, gid, ...numbers };
  });
}

function matches(given: Arguments, found: Found, now: number): boolean {
  const { name, iname, regex, iregex, type, owner, group, size, mtime } = given;
  return [
    !name || matchesGlob(name, found.name),
    !iname || matchesGlob(iname.toLowerCase(), found.name.toLowerCase()),
    !regex || compilePattern(regex).match(found.name),
    !iregex || compilePattern(iregex, { ignoreCase: true }).match(found.name),
    !type || type.includes(found.type),
    !owner || owner.includes(found.user) || owner.includes(found.uid),
    !group || group.includes(found.group) || group.includes(found.gid),
    !size || hasSize(size, Number(found.size)),
    !mtime || hasAge(mtime, now - Number(found.mtime)),
  ].every(Boolean);
}

function hasSize(written: string, size: number): boolean {
  const unit = BYTES[written.slice(-1).toLowerCase()] ?? 1;
  const limit = Math.floor(Math.abs(Number.parseFloat(written)) * unit);
  if (written.startsWith("-")) return size <= limit;
  return size >= limit && (written.startsWith("+") || size < limit + unit);
}

function hasAge(written: string, age: number): boolean {
  let limit = 0;
  for (const [, count, unit] of written.toLowerCase().matchAll(/([\d.]+)([wdhms])?/g)) {
    limit += Number(count) * (SECONDS[unit ?? "d"] ?? 1);
  }
  return written.startsWith("-") ? age <= limit : age >= limit;
}
