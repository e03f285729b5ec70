import { LRUCache } from "lru-cache";
import { Info, type Zone } from "luxon";
import { notAvailable } from "../../errors/missing-function.ts";
import { bindArguments, DiagnosticError, Dict, type FunctionCall, repr, type z } from "../api.ts";
import { scheduleSettings, storedJob } from "./options.ts";
import {
  badSchedule,
  cronTimes,
  DEFAULT_TIME_FORMAT,
  DEFAULT_ZONE,
  formattedTime,
  type LooseTime,
  looseTime,
  zoneNamed,
} from "./times.ts";
import { listed, merged, type Moments } from "./wall-clock.ts";

const UNIT_SECONDS = { seconds: 1, minutes: 60, hours: 3600, days: 86_400 } as const;
const LONGEST_INTERVAL_DAYS = 3660;

export const INTERVAL_UNITS = Object.keys(UNIT_SECONDS) as (keyof typeof UNIT_SECONDS)[];

const WALL_CLOCK_OPTIONS = "when cron once range skip_during_range after until skip_explicit run_explicit".split(" ");

type Options = z.output<typeof storedJob>;

/** A span of time that is open from each of `opens` up to, and not including, the next of `closes`. */
export interface Window {
  opens: Moments;
  closes: Moments;
  /** Whether the window is open before it has first opened or closed. */
  startsOpen: boolean;
}

/** A job's options, checked, with its times read. */
export interface Definition {
  options: Options;
  call: FunctionCall;
  enabled: boolean;
  zone: Zone;
  /** Whether it has times of day but no `timezone`, so that when it runs depends on the host's zone. */
  followsHostZone: boolean;
  /** Gives the same job on a host that has this zone. */
  onHostIn(hostZone: string): Definition;
  /** The time between runs. It is zero when the job goes by `calendar`. */
  intervalSeconds: number;
  calendar: Moments;
  /** A key that is the same for two jobs whose regular slots are the same on any one host. */
  rhythm: string;
  splay?: { start: number; end: number };
  range?: Window;
  outsideSkipRange?: Window;
  after?: LooseTime;
  until?: LooseTime;
  skipped: number[];
  added: Moments;
  skipFunction?: string;
}

/** Definitions are cached, because a fleet has many hosts and few definitions. */
const definitions = new LRUCache<string, Definition>({ max: 2000 });

/**
 * Checks a job's options and reads its times. `settings` are those of the host's whole schedule. Throws a
 * `DiagnosticError` for a job that cannot be run.
 */
export function definitionOf(item: Dict, settings = new Dict(), hostZone = DEFAULT_ZONE): Definition {
  const written = repr([item, settings, hostZone]);
  const definition = definitions.get(written) ?? readDefinition(item, settings, hostZone);
  definitions.set(written, definition);
  return definition;
}

/** Checks a job as `definitionOf` does, and also makes sure that its functions exist. */
export function checkDefinition(item: Dict, settings: Dict, functions: readonly string[]): void {
  const { call, skipFunction } = definitionOf(item, settings);
  for (const name of [call.function, skipFunction]) {
    if (name !== undefined && !functions.includes(name)) throw new DiagnosticError(notAvailable(name, functions));
  }
}

export function intervalOf(units: Pick<Options, keyof typeof UNIT_SECONDS>): number {
  return INTERVAL_UNITS.reduce((sum, unit) => sum + UNIT_SECONDS[unit] * (units[unit] ?? 0), 0);
}

/** Whether a job has times but no `timezone`. As in Salt, they are then read in each host's own zone. */
export function leavesZoneOpen(item: Dict): boolean {
  return !item.has("timezone") && WALL_CLOCK_OPTIONS.some((option) => item.has(option));
}

function readDefinition(item: Dict, settings: Dict, hostZone: string): Definition {
  const options = bindArguments("A schedule", { args: storedJob }, [], item).bound;
  const wide = bindArguments("A schedule", { args: scheduleSettings }, [], settings).bound;
  const zone = options.timezone === undefined ? Info.normalizeZone(hostZone) : zoneNamed(options.timezone);
  const { range, after, until, when, cron, once, once_fmt: onceFormat } = options;
  const skipRange = options.skip_during_range ?? wide.skip_during_range;
  const intervalSeconds = intervalOf(options);
  const exactly = (times: Options["run_explicit"] = []): number[] =>
    times.map(({ time, time_fmt: format }) => exactTime(time, format, zone));
  checkRhythm(options);
  return {
    options,
    call: { function: options.function, args: options.args ?? [], kwargs: options.kwargs ?? new Dict() },
    enabled: options.enabled !== false && wide.enabled !== false,
    zone,
    followsHostZone: leavesZoneOpen(item) || (options.timezone === undefined && skipRange !== undefined),
    onHostIn: (other) => definitionOf(item, settings, other),
    intervalSeconds,
    calendar: calendarOf(options, zone),
    rhythm: JSON.stringify(
      intervalSeconds || [when, cron, once, onceFormat, options.timezone === undefined ? DEFAULT_ZONE : zone.name],
    ),
    splay: options.splay ?? wide.splay,
    range: range && windowOf("range", range, range.invert, zone),
    outsideSkipRange: skipRange && windowOf("skip_during_range", skipRange, true, zone),
    after: after === undefined ? undefined : timeIn("after", after, zone),
    until: until === undefined ? undefined : timeIn("until", until, zone),
    skipped: exactly(options.skip_explicit),
    added: listed(exactly(options.run_explicit)),
    skipFunction: wide.skip_function,
  };
}

function checkRhythm(options: Options): void {
  const seconds = intervalOf(options);
  const calendars = (["when", "cron", "once"] as const).filter((option) => options[option]?.length);
  if (calendars.length + Math.sign(seconds) > 1)
    throw badSchedule('An interval, "when", "cron" and "once" exclude one another.', "Keep one of them.");
  if (calendars.length > 0 || (seconds > 0 && seconds <= LONGEST_INTERVAL_DAYS * UNIT_SECONDS.days)) return;
  throw new DiagnosticError({
    code: "bad-interval",
    cause: `A schedule needs an interval of 1 second to ${LONGEST_INTERVAL_DAYS} days, or "when", "cron" or "once".`,
    fix: "Give seconds, minutes, hours or days, as in minutes=15.",
  });
}

function calendarOf({ when = [], cron, once, once_fmt: format = DEFAULT_TIME_FORMAT }: Options, zone: Zone): Moments {
  if (cron) return cronTimes(cron, zone);
  if (once) return listed([exactTime(once, format, zone)]);
  return merged(when.map((written) => timeIn("when", written, zone)));
}

function windowOf(option: string, written: { start: string; end: string }, inverted: boolean, zone: Zone): Window {
  const [start, end] = [timeIn(option, written.start, zone), timeIn(option, written.end, zone)];
  if (start.recurs !== end.recurs) throw badSchedule(`"${option}" needs a year at both ends, or at neither.`);
  const [first, last] = [start.after(0), end.after(0)];
  if (first === last || (!start.recurs && last < first)) throw badSchedule(`"${option}" must end after it starts.`);
  return inverted ? { opens: end, closes: start, startsOpen: true } : { opens: start, closes: end, startsOpen: false };
}

function timeIn(option: string, written: string, zone: Zone): LooseTime {
  const time = looseTime(written, zone);
  if (time) return time;
  throw badSchedule(
    `"${written}" in "${option}" is not a time.`,
    'Write it as 5:00pm, Monday 17:00 or 2030-01-05 17:00, and give its zone in "timezone".',
  );
}

function exactTime(written: string, format: string, zone: Zone): number {
  const time = formattedTime(written, format, zone);
  if (time === undefined) throw badSchedule(`Date string could not be parsed: ${written}, ${format}.`);
  return time;
}
