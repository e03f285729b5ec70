import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { dictFromPlain } from "../../../functions/language/values/plain.ts";
import { definitionOf } from "../../../functions/modules/schedule/definition.ts";
import { splayOf, Timing } from "../../../functions/modules/schedule/timing.ts";
import { strptime } from "../../../functions/modules/shared/strptime.ts";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const define = (options) => definitionOf(dictFromPlain({ function: "test.ping", ...options }));

/** The next runs after `from`, in UTC. */
function runs(options, from, count) {
  const start = Date.parse(`${from}Z`);
  const timing = new Timing(define(options), start, start);
  const found = [];
  for (let time = start; found.length < count && (time = timing.runAfter(time)) < Infinity;)
    found.push(new Date(time).toISOString().slice(5, 16));
  return found;
}

const berlin = { timezone: "Europe/Berlin" };
const nights = { start: "10pm", end: "2am" };

// 1 January 2030 is a Tuesday. Berlin's clocks change at 01:00 UTC on 31 March and 27 October.
// prettier-ignore
const cases = [
  [{ hours: 1, minutes: 30 }, "2030-01-01T00:10", ["01-01T01:40", "01-01T03:10"]],
  [{ when: "Monday 5:00pm" }, "2030-01-01T00:00", ["01-07T17:00", "01-14T17:00"]],
  [{ when: "Dec 25 8am" }, "2030-01-01T00:00", ["12-25T08:00", "12-25T08:00"]],
  [{ when: "5pm", timezone: "Asia/Kolkata" }, "2030-01-01T00:00", ["01-01T11:30"]],
  [{ cron: "0 9 * * sat-sun" }, "2030-01-01T00:00", ["01-05T09:00", "01-06T09:00", "01-12T09:00"]],
  [{ cron: "0 0 2 * mon" }, "2030-01-01T00:00", ["01-02T00:00", "01-07T00:00"]],
  [{ cron: "@monthly" }, "2030-01-01T00:00", ["02-01T00:00"]],
  [{ cron: "30 2 * * *", ...berlin }, "2030-03-30T00:00", ["03-30T01:30", "03-31T01:00", "04-01T00:30"]],
  [{ cron: "30 2 * * *", ...berlin }, "2030-10-26T00:00", ["10-26T00:30", "10-27T00:30", "10-28T01:30"]],
  [{ when: "2:30am", ...berlin }, "2030-10-27T00:45", ["10-28T01:30"]],
  [{ cron: "30 * * * *", ...berlin }, "2030-10-26T23:00", ["10-26T23:30", "10-27T00:30", "10-27T01:30", "10-27T02:30"]],
  [{ cron: "0 0 * * *", timezone: "America/Santiago" }, "2030-09-07T00:00", ["09-07T04:00", "09-08T04:00", "09-09T03:00"]],
  [{ hours: 1, range: nights }, "2030-01-01T00:00", ["01-01T01:00", "01-01T22:00", "01-01T23:00", "01-02T00:00"]],
  [{ days: 1, range: nights }, "2030-01-01T12:00", ["01-02T22:00", "01-03T22:00"]],
  [{ days: 7, range: nights }, "2030-01-01T12:00", ["01-08T22:00", "01-15T22:00"]],
  [{ seconds: 1, range: nights }, "2030-01-01T12:00", ["01-01T22:00"]],
  [{ hours: 12, range: { start: "Friday 6pm", end: "Monday 6am", invert: true } }, "2030-01-04T00:00", ["01-04T12:00", "01-07T12:00"]],
  [{ hours: 5, skip_during_range: { start: "4am", end: "6am" } }, "2030-01-01T00:00", ["01-01T10:00"]],
  [{ hours: 5, skip_during_range: { start: "4am", end: "6am" }, run_after_skip_range: true }, "2030-01-01T00:00", ["01-01T06:00", "01-01T10:00"]],
  [{ hours: 6, after: "7am", until: "7pm" }, "2030-01-01T00:00", ["01-01T12:00", "01-01T18:00", "01-02T12:00"]],
  [{ hours: 1, skip_explicit: ["2030-01-01T01:00:00"], run_explicit: [{ time: "1.1.2030 1:20", time_fmt: "%d.%m.%Y %H:%M" }] }, "2030-01-01T00:00", ["01-01T01:20", "01-01T02:00"]],
];

describe("runs", () => {
  test.each(cases)("of %j from %s", (options, from, expected) => {
    expect(runs(options, from, expected.length)).toEqual(expected);
  });

  test.each([
    [{ once: "2030-01-05T10:00:00", ...berlin }, ["01-05T09:00"]],
    [{ once: "05/01/30 10 PM", once_fmt: "%d/%m/%y %I %p" }, ["01-05T22:00"]],
    [{ when: ["2030-01-05T10:00:00+02:00", "2029-01-01 10:00"] }, ["01-05T08:00"]],
    [{ days: 1, after: "2030-01-02 12:00", until: "1/4/2030 11:59pm" }, ["01-03T00:00", "01-04T00:00"]],
    [{ cron: "0 12 * * *", range: nights }, []],
  ])("of %j come to an end", (options, expected) => {
    expect(runs(options, "2030-01-01T00:00", 9)).toEqual(expected);
  });
});

test.each([
  [{ when: 1275 }, "quote a time"],
  [{ minutes: 1, range: { start: 1320, end: "2am" } }, "quote a time"],
  [{ when: "tomorrow 5pm" }, "is not a time"],
  [{ when: "teatime 5pm" }, "is not a time"],
  [{ when: "5pm CET" }, "is not a time"],
  [{ when: "5pm", timezone: "Mars/Olympus" }, "is not a time zone"],
  [{ cron: "* * * *" }, "five fields"],
  [{ cron: "0 0 30 2 *" }, "not a cron expression"],
  [{ cron: "H * * * *" }, "splay"],
  [{ once: "soon" }, "could not be parsed"],
  [{ once: "2030-01-05T10:00:00", hours: 1 }, "exclude one another"],
  [{ hours: 1, splay: { start: 9, end: 1 } }, "ends before it starts"],
  [{ hours: 1, range: { start: "5pm", end: "17:00" } }, "must end after it starts"],
  [{ hours: 1, range: { start: "5pm" } }, "range.end"],
  [{ hours: 1, returner: "mysql" }, '"returner"'],
])("%j is refused", (options, cause) => {
  expect(() => define(options)).toThrow(cause);
});

describe("for any schedule", () => {
  const seeded = { seed: 5, numRuns: 40 };
  const changes = [
    ["Europe/Berlin", "2030-03-31T01:00Z"],
    ["Europe/Berlin", "2030-10-27T01:00Z"],
    ["America/Santiago", "2030-04-07T03:00Z"],
    ["America/Santiago", "2030-09-08T04:00Z"],
    ["Australia/Lord_Howe", "2030-04-06T15:00Z"],
    ["Australia/Lord_Howe", "2030-10-05T15:30Z"],
  ];
  const clockChange = fc.constantFrom(...changes.map(([timezone, at]) => ({ timezone, at: Date.parse(at) })));
  const hour = fc.constantFrom(0, 1, 2, 3, 23);
  const minute = fc.constantFrom(0, 15, 30, 45);

  test("a daily time comes once a day over a clock change", () => {
    const property = fc.property(clockChange, hour, minute, ({ timezone, at }, h, m) => {
      const { calendar } = define({ cron: `${m} ${h} * * *`, timezone });
      for (let time = calendar.after(at - 2 * DAY); time < at + 2 * DAY; time = calendar.after(time))
        expect(Math.abs(calendar.after(time) - time - DAY)).toBeLessThanOrEqual(HOUR);
    });
    fc.assert(property, seeded);
  });

  const rhythm = fc.oneof(
    fc.record({ minutes: fc.integer({ min: 20, max: 300 }) }),
    fc.tuple(minute, fc.constantFrom("*", "1-3", "2,23", "0")).map(([m, h]) => ({ cron: `${m} ${h} * * *` })),
  );
  const window = fc.constantFrom(
    {},
    { range: { start: "2:15am", end: "4am" } },
    { range: nights },
    { skip_during_range: { start: "11pm", end: "2:30am" }, run_after_skip_range: true },
  );

  test("ticks that wake at each slot run just what was forecast, and a second tick nothing", () => {
    const property = fc.property(clockChange, rhythm, window, fc.nat(900), ({ timezone, at }, when, limits, delay) => {
      const [start, end] = [at - 8 * HOUR, at + 8 * HOUR];
      const timing = new Timing(define({ ...when, ...limits, timezone }), start, start, delay);
      const [forecast, fired] = [[], []];
      for (let time = timing.runAfter(start); time < end; time = timing.runAfter(time)) forecast.push(time);
      for (let through = start, now; (now = timing.slotAfter(through)) < end; through = now) {
        fired.push(...[timing.due(through, now)?.slot ?? []].flat());
        expect(timing.due(now, now)).toBeUndefined();
      }
      expect(fired).toEqual(forecast);
    });
    fc.assert(property, seeded);
  });

  test("a catch-up never starts outside the range", () => {
    const property = fc.property(rhythm, fc.nat(3 * 1440), fc.nat(900), (when, minutes, delay) => {
      const start = Date.parse("2030-01-01T00:00Z");
      const now = start + minutes * MINUTE;
      const due = new Timing(define({ ...when, range: nights }), start, start, delay).due(start, now);
      const startsAt = due && (now - due.slot > 90_000 ? now : due.slot) + delay * 1000;
      expect([undefined, 22, 23, 0, 1]).toContain(startsAt && new Date(startsAt).getUTCHours());
    });
    fc.assert(property, { ...seeded, numRuns: 150 });
  });

  test("splay stays within its bounds, in whole ticks", () => {
    const property = fc.property(fc.string(), fc.nat(600), fc.constantFrom(1, 60), (host, start, tick) => {
      const delay = splayOf(define({ hours: 1, splay: { start, end: start + 300 } }), host, "job", tick);
      expect([delay >= start, delay <= start + 300, delay % tick]).toEqual([true, true, 0]);
    });
    fc.assert(property, seeded);
  });
});

// The times are those that Python gives.
test.each([
  ["260927", "%y%m%d", "2026-09-27T00:00:00.000Z"],
  ["260704", "%y%m%d", "2026-07-04T00:00:00.000Z"],
  ["01.01.68", "%d.%m.%y", "2068-01-01T00:00:00.000Z"],
  ["01.01.69", "%d.%m.%y", "1969-01-01T00:00:00.000Z"],
  ["1.1.2026", "%d.%m.%y", undefined],
  ["112026", "%m%d%Y", "2026-01-01T00:00:00.000Z"],
  ["202613", "%Y%m", undefined],
  ["20260231", "%Y%m%d", undefined],
  ["20260101T240000", "%Y%m%dT%H%M%S", undefined],
  ["20260101.part", "%Y%m%d", undefined],
  ["bob's (1)+ 2026%3", "bob's (1)+  %Y%%%m", "2026-03-01T00:00:00.000Z"],
  ["B-31oct26_12AM", "b-%d%b%y_%I%p", "2026-10-31T00:00:00.000Z"],
  ["Monday 2 March 2026 09pm", "%A %d %B %Y %I%p", "2026-03-02T21:00:00.000Z"],
  ["2026.060", "%Y.%j", "2026-03-01T00:00:00.000Z"],
  ["2026 1:2:3.25", "%Y %H:%M:%S.%f", "2026-01-01T01:02:03.250Z"],
  ["2026-01-01-0330", "%Y-%m-%d%z", "2026-01-01T03:30:00.000Z"],
])("%s is read with %s", (written, format, time) => {
  expect(strptime(written, format)?.toUTC().toISO()).toBe(time);
});
