import { type Component, parse as parseLoosely } from "chrono-node/en";
import { type CronExpression, CronExpressionParser } from "cron-parser";
import { DateTime, FixedOffsetZone, Info, type Zone } from "luxon";
import { messageOf } from "../../errors/diagnostic.ts";
import { DiagnosticError } from "../api.ts";
import { strptime } from "../shared/strptime.ts";
import { hourlyInZone, instantOf, inZone, listed, type Moments } from "./wall-clock.ts";

export const DEFAULT_ZONE = "UTC";
export const DEFAULT_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S";

const GAPS_KEPT = 8;

export function badSchedule(cause: string, fix?: string): DiagnosticError {
  return new DiagnosticError({ code: "bad-schedule", cause, fix });
}

export function zoneNamed(name: string): Zone {
  // Asking about a zone loads the zone database, which takes 30 ms.
  if (name === DEFAULT_ZONE) return FixedOffsetZone.utcInstance;
  if (Info.isValidIANAZone(name)) return Info.normalizeZone(name);
  throw badSchedule(`"${name}" is not a time zone.`, "Give a name such as Europe/Berlin or UTC.");
}

/**
 * Gives the clock readings that match a cron expression. We handle clock changes ourselves, so the library is asked
 * only about UTC, which has none.
 */
function readingsOf(expression: CronExpression): Moments {
  // Searching is slow, and every host of a slot asks about the same few gaps between readings.
  let gaps: { from: number; to: number }[] = [];
  const gapAround = (reading: number): { from: number; to: number } => {
    const known = gaps.find(({ from, to }) => from <= reading && reading < to);
    if (known) return known;
    expression.reset(new Date(reading));
    const gap = { to: expression.next().getTime(), from: expression.prev().getTime() };
    gaps = [gap, ...gaps].slice(0, GAPS_KEPT);
    return gap;
  };
  return { after: (reading) => gapAround(reading).to, upTo: (reading) => gapAround(reading).from };
}

export function cronTimes(written: string, zone: Zone): Moments {
  const refuse = (reason: string): DiagnosticError =>
    badSchedule(`"${written}" is not a cron expression that can be run: ${reason}.`, "An example is '30 2 * * 1-5'.");
  if (!/^(@(hourly|daily|midnight|weekly|monthly|yearly|annually)|\S+(\s+\S+){4})$/.test(written.trim()))
    throw refuse("it needs five fields");
  if (/\bH\b/i.test(written)) throw refuse('use "splay" in place of H');
  try {
    const expression = CronExpressionParser.parse(
      written
        .trim()
        .replace("@midnight", "@daily")
        .replace(/-sun\b/i, "-7"),
      { tz: "UTC" },
    );
    // Some dates that never come are found out only by looking for them.
    expression.next();
    return (expression.fields.hour.values.length === 24 ? hourlyInZone : inZone)(readingsOf(expression), zone);
  } catch (error) {
    throw refuse(messageOf(error));
  }
}

/** A time such as `5:00pm`, `Monday 5:00pm` or `2030-01-05 17:00`. What it leaves out makes it recur. */
export interface LooseTime extends Moments {
  readonly recurs: boolean;
  /** Gives the occurrence that somebody means who says this at `time`. */
  meantAt(time: number): number;
}

/** The date that loose times are read against. It is in a leap year, so that 29 February is a date. */
const REFERENCE = { instant: new Date("2028-03-01T00:00:00Z"), timezone: 0 };

/** The words that are refused, because they would mean another time whenever they were read. */
const RELATIVE = /\b(next|last|past|this|now|today|tonight|tomorrow|yesterday|week\w*)\b/i;

export function looseTime(written: string, scheduleZone: Zone): LooseTime | undefined {
  const [found] = parseLoosely(written, REFERENCE);
  if (found?.text.trim() !== written.trim() || found.end || RELATIVE.test(written)) return undefined;
  if ([...found.tags()].some((tag) => /^(casualReference|result\/relative)/.test(tag))) return undefined;
  const part = (name: Component): number | undefined =>
    found.start.isCertain(name) ? (found.start.get(name) ?? undefined) : undefined;
  const [year, month, day, offset] = [part("year"), part("month"), part("day"), part("timezoneOffset")];
  const [hour, minute, second] = [part("hour") ?? 0, part("minute") ?? 0, part("second") ?? 0];
  if (month !== undefined && day === undefined) return undefined;
  const zone = offset === undefined ? scheduleZone : FixedOffsetZone.instance(offset);
  if (year !== undefined && month !== undefined) {
    const instant = instantOf(Date.UTC(year, month - 1, day, hour, minute, second), zone);
    return { ...listed([instant]), recurs: false, meantAt: () => instant };
  }
  // An abbreviation such as CET stands for one offset, and would be an hour out for half of the year.
  if (offset) return undefined;
  const date = month === undefined ? `* * ${part("weekday") ?? "*"}` : `${day} ${month} *`;
  const expression = CronExpressionParser.parse(`${second} ${minute} ${hour} ${date}`, { tz: "UTC" });
  const moments = inZone(readingsOf(expression), zone);
  const period = month === undefined ? "day" : "year";
  return {
    ...moments,
    recurs: true,
    meantAt: (time) => moments.after(DateTime.fromMillis(time, { zone }).startOf(period).toMillis() - 1),
  };
}

/** Python's directives as Luxon's tokens. */
const TOKENS: Partial<Record<string, string>> = {
  "%Y": "yyyy",
  "%y": "yy",
  "%m": "MM",
  "%b": "MMM",
  "%B": "MMMM",
  "%d": "dd",
  "%j": "ooo",
  "%a": "EEE",
  "%A": "EEEE",
  "%H": "HH",
  "%I": "hh",
  "%p": "a",
  "%M": "mm",
  "%S": "ss",
  "%z": "ZZZ",
};

function patternOf(format: string): string {
  return format.replace(/%.?|[^%]+/gs, (piece) => {
    const token = piece.startsWith("%") ? TOKENS[piece] : `'${piece}'`;
    return token ?? refuseDirective(piece);
  });
}

function refuseDirective(directive: string): never {
  throw badSchedule(
    `The time format has ${directive}, which is not supported.`,
    `Use ${Object.keys(TOKENS).join(" ")}.`,
  );
}

/** Reads a time as Python's `strptime` does. The format must give a year. */
export function formattedTime(written: string, format: string, zone: Zone): number | undefined {
  const unwritable = format.match(/%.?/gs)?.find((directive) => !TOKENS[directive]);
  if (unwritable) refuseDirective(unwritable);
  const read = strptime(written, format);
  if (!read) return undefined;
  return format.includes("%z") ? read.toMillis() : instantOf(read.toMillis(), zone);
}

export function formatTime(time: number, format: string, zone: Zone): string {
  return DateTime.fromMillis(time, { zone, locale: "en-US" }).toFormat(patternOf(format));
}
