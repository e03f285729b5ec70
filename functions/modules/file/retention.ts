import { isAbsolute } from "node:path/posix";
import { DateTime } from "luxon";
import { defineState, Dict, dict, fail, integer, named, reporting, text, z } from "../api.ts";
import { locate } from "../shared/file/facts.ts";
import { strptime, unreadableDirective } from "../shared/strptime.ts";
import { type DatedEntry, listDated } from "./dated-tree.ts";
import { type RawPath, shownPath } from "./raw-paths.ts";
import { planRemovals } from "./removal.ts";

/** Each rule's period, as a format that gives the same text for all the times in it. */
const PERIODS = {
  first_of_hour: "yyyy-MM-dd HH",
  first_of_day: "yyyy-MM-dd",
  first_of_week: "kkkk-WW",
  first_of_month: "yyyy-MM",
  first_of_year: "yyyy",
};

const count = z
  .union(
    [
      z.literal("all").transform(() => Infinity),
      integer.pipe(z.number().min(0, "must not have a negative number")),
      z.string().regex(/^\d+$/).transform(Number),
    ],
    'must give each rule a whole number or "all"',
  )
  .optional();
const rules = z.strictObject(
  {
    most_recent: count,
    first_of_hour: count,
    first_of_day: count,
    first_of_week: count,
    first_of_month: count,
    first_of_year: count,
  },
  `may have only most_recent, ${Object.keys(PERIODS).join(", ")}`,
);

interface Backup {
  path: RawPath;
  time: DateTime;
}

export const retentionSchedule = defineState("file.retention_schedule", {
  runsNoCommand: true,
  summary: "Removes the backups in a directory that no rule keeps.",
  args: z.object({
    name: text.describe("The directory of backups."),
    retain: dict
      .refine((given) => given.size > 0, "must have a rule, or else every backup would be removed")
      .transform((given): unknown => Object.fromEntries(given))
      .pipe(rules)
      .describe('How many to keep, or "all", for most_recent and for first_of_hour, _day, _week, _month and _year.'),
    strptime_format: text
      .refine((given) => /%y/i.test(given), "must give the year")
      .optional()
      .describe("Read each time from the name, in this format, and leave other names alone. Otherwise mtime is used."),
  }),
  unsupported: ["timezone"],
  async probe({ name, strptime_format: format }, host) {
    const { path, at } = await locate(name, host);
    if (!isAbsolute(path)) fail(`Specified file ${path} is not an absolute path`);
    if (at.kind !== "directory") fail("Name provided to file.retention must be a directory");
    const directive = format && unreadableDirective(format);
    if (directive) fail(`strptime_format has ${directive}, which is not supported.`);
    await host.turn();
    return { path, entries: (await listDated(path, { maxDepth: 1 }, host)).entries.filter((it) => it.path !== ".") };
  },
  plan({ retain, strptime_format: format }, { path, entries }) {
    const all = entries.map((entry) => ({ path: entry.path, time: timeOf(entry, format) }));
    const backups = all.filter(({ time }) => time.isValid);
    const kept = retained(backups, retain);
    const due = backups.filter((backup) => !kept.has(backup));
    const comments = {
      preview: `${due.length} backups would have been removed from ${path}.\n`,
      success: `${due.length} backups were removed from ${path}.\n`,
    };
    if (due.length === 0)
      return named(
        path,
        reporting({ result: true, comment: comments.success }, { result: true, comment: comments.preview }),
      );
    const changes = Dict.of({
      retained: namesOf([...kept]),
      deleted: namesOf(due),
      ignored: namesOf([{ path: "." }, { path: ".." }, ...all.filter(({ time }) => !time.isValid)]),
    });
    return named(
      path,
      planRemovals(
        path,
        due.map((backup) => backup.path),
        comments,
        changes,
      ),
    );
  },
});

const namesOf = (backups: readonly { path: RawPath }[]): string[] =>
  backups
    .map(({ path }) => shownPath(path))
    .toSorted()
    .toReversed();

/** Gives a backup's time on the wall clock, as if that were in UTC. It is invalid if the name does not fit the format. */
function timeOf({ path, localTime }: DatedEntry, format: string | undefined): DateTime {
  if (format === undefined) return DateTime.fromSQL(localTime, { zone: "UTC" });
  return strptime(shownPath(path), format)?.toUTC() ?? DateTime.invalid("another name");
}

function retained(backups: readonly Backup[], retain: z.output<typeof rules>): Set<Backup> {
  const newestFirst = backups.toSorted((a, b) => b.time.toMillis() - a.time.toMillis() || (a.path < b.path ? 1 : -1));
  const firsts = Object.entries(PERIODS).flatMap(([rule, period]) => {
    const wanted = retain[rule as keyof typeof PERIODS];
    if (wanted === undefined) return [];
    const byPeriod = new Map(newestFirst.map((backup) => [backup.time.toFormat(period), backup]));
    // Salt keeps one week more than it is asked to, and a backup that it would have kept must not be lost.
    return [...byPeriod.values()].slice(0, rule === "first_of_week" ? wanted + 1 : wanted);
  });
  return new Set([...newestFirst.slice(0, retain.most_recent ?? 0), ...firsts]);
}
