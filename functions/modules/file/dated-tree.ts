import { type FactReader, fail, sh } from "../api.ts";
import { readLongAnswer } from "./long-answer.ts";
import { despiteVanishing, type RawPath } from "./raw-paths.ts";
import { parseStats, withStats } from "./stat-listing.ts";
import { type EntryKind, parseRawMode } from "./tree-fact.ts";

export interface DatedEntry {
  /** The path below the listed directory, which itself is ".". */
  path: RawPath;
  kind: EntryKind;
  size: number;
  /** The time, in seconds since 1970. */
  seconds: number;
  /** The same time on the host's clock, as `YYYY-MM-DD HH:MM:SS`. */
  localTime: string;
}

export interface DatedTree {
  /** Each directory comes after all that is in it. */
  entries: DatedEntry[];
  now: Pick<DatedEntry, "seconds" | "localTime">;
}

interface Scope {
  time?: keyof typeof TIME_FORMATS;
  maxDepth?: number;
  followsLinks?: boolean;
}

const TIME_FORMATS = { atime: "%X %x", mtime: "%Y %y", ctime: "%Z %z" };

/** Lists a directory with the size and one time of each entry. */
export async function listDated(root: string, scope: Scope, host: FactReader): Promise<DatedTree> {
  const { time = "mtime", maxDepth, followsLinks } = scope;
  const depth = maxDepth === undefined ? [] : ["-maxdepth", String(maxDepth)];
  const find = withStats(sh`find ${followsLinks ? "-L" : []} . ${depth} -depth`, `%f %s ${TIME_FORMATS[time]}`, false);
  const list = sh`date '+%s %Y-%m-%d %H:%M:%S' && cd -P -- ${root} && ${despiteVanishing(find)}`;
  const output = (await readLongAnswer(list, `list ${root}`, host)).toString("latin1");
  const clock = output.slice(0, output.indexOf("\n") + 1);
  const entries = parseStats(output.slice(clock.length)).map(([found, stats]) => {
    const path = found.replace(/^\.\//, "");
    const [, rawMode = "", size, seconds, localTime = ""] =
      /^(\w+) (\d+) (-?\d+) (\S+ \d\d:\d\d:\d\d)/.exec(stats) ??
      fail(`Could not list ${root}: the host's stat gave an answer that cannot be read.`);
    return { path, kind: parseRawMode(rawMode).kind, size: Number(size), seconds: Number(seconds), localTime };
  });
  return { entries, now: { seconds: Number.parseInt(clock), localTime: clock.trim().replace(/^\d+ /, "") } };
}
