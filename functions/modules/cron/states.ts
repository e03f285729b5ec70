import { createHash } from "node:crypto";
import { z } from "zod";
import { text, truthy } from "../../engine/arguments.ts";
import { defineState } from "../../engine/define-state.ts";
import type { FactReader } from "../../engine/facts.ts";
import { changing, type Plan, reasonOf, reporting, unchanged } from "../../engine/plan.ts";
import { Dict } from "../../values/value.ts";
import { type CronJob, type Crontab, crontabFact, install, type Item, jobItem } from "./crontab.ts";

const oneLine = text.transform((given) => given.trim()).pipe(z.string().regex(/^.*$/, "must be one line"));
const field = (what: string): z.ZodDefault<z.ZodType<string>> =>
  text
    .transform((given) => given.toLowerCase())
    .pipe(z.string().regex(/^\S+$/, "must be one field of a crontab"))
    .default("*")
    .describe(`The ${what}, or "random".`);
const owner = text.default("root").describe("Whose crontab it is.");

const job = z.object({
  name: oneLine.describe("The command."),
  user: owner,
  identifier: z
    .union([oneLine, z.literal(false)], "must be text")
    .default(false)
    .describe("What tells the job from others. The command when omitted."),
  special: text
    .pipe(z.string().regex(/^@\w+$/, "must be a word such as @daily"))
    .optional()
    .describe("A schedule such as @reboot, in place of the five fields."),
});
const variable = z.object({
  name: text.pipe(z.string().regex(/^[^\s=#]+$/, "must be a variable's name")).describe("The variable."),
  user: owner,
});

/** What "random" may pick for each field. Days stop at 28, which every month has. */
const RANGES = [
  [0, 59],
  [0, 23],
  [1, 28],
  [1, 12],
  [0, 6],
] as const;

const probe = ({ user }: { user: string }, host: FactReader): Promise<Crontab> => host.read(crontabFact(user));

function findJob({ name, identifier }: z.output<typeof job>, { items }: Crontab): Item | undefined {
  return items.find(
    (item) =>
      item.job && (item.job.identifier ? item.job.identifier === (identifier || name) : item.job.command === name),
  );
}

function planItems(
  { name, user }: { name: string; user: string },
  noun: string,
  table: Crontab,
  verb: "added" | "updated" | "removed",
): Plan {
  const done = { added: `added to ${user}'s crontab`, updated: "updated", removed: `removed from ${user}'s crontab` }[
    verb
  ];
  return changing({
    action: install(user, table),
    preview: { comment: `${noun} ${name} is set to be ${verb}` },
    success: { comment: `${noun} ${name} ${done}`, changes: new Dict([[user, name]]) },
    failure: (reply) => ({
      comment: `${noun} ${name} for user ${user} failed to commit with error \n${reasonOf(reply)}`,
    }),
  });
}

function planRemoval(
  given: { name: string; user: string },
  noun: string,
  table: Crontab,
  item: Item | undefined,
): Plan {
  if (item)
    return planItems(given, noun, { ...table, items: table.items.filter((other) => other !== item) }, "removed");
  return reporting(
    { result: true, comment: `${noun} ${given.name} already absent` },
    { result: true, comment: `${noun} ${given.name} is absent` },
  );
}

/** A value that was once picked at random stays. */
function resolveField(written: string, index: number, old: string | undefined, seed: string): string {
  const bounds =
    written === "random"
      ? RANGES[index]
      : /^(\d+):(\d+)$/
          .exec(written)
          ?.slice(1)
          .map(Number)
          .toSorted((a, b) => a - b);
  const [low, high] = bounds ?? [];
  if (low === undefined || high === undefined) return written;
  if (old !== undefined && (written === "random" ? old !== "*" : Number(old) >= low && Number(old) <= high)) return old;
  return String(low + (createHash("sha256").update(`${seed}:${index}`).digest().readUInt32BE() % (high - low + 1)));
}

const present = defineState("cron.present", {
  summary: "Keeps a job in a user's crontab.",
  args: job.extend({
    minute: field("minute"),
    hour: field("hour"),
    daymonth: field("day of the month"),
    month: field("month"),
    dayweek: field("day of the week"),
    comment: text.optional().describe("A comment above the job. Left alone when omitted."),
    commented: truthy.default(false).describe("Keep the job, but disabled."),
  }),
  probe: async (given, host) => ({ table: await probe(given, host), hostId: (await host.turn()).context.session.id }),
  plan(given, { table, hostId }) {
    const item = findJob(given, table);
    const old = item?.job;
    const oldFields = old?.schedule.length === 5 ? old.schedule : [];
    const fields = [given.minute, given.hour, given.daymonth, given.month, given.dayweek];
    const wanted: CronJob = {
      schedule: given.special
        ? [given.special]
        : fields.map((it, index) => resolveField(it, index, oldFields[index], hostId + given.name)),
      command: given.name,
      isDisabled: given.commented,
      comment: given.comment?.replace(/^[# ]+/gm, "").trim() ?? old?.comment ?? "",
      identifier: given.identifier || given.name,
    };
    const fresh = jobItem(wanted);
    if (old && jobItem(old).lines.join("\n") === fresh.lines.join("\n"))
      return unchanged(`Cron ${given.name} already present`);
    const items = item ? table.items.map((other) => (other === item ? fresh : other)) : [...table.items, fresh];
    return planItems(given, "Cron", { ...table, items }, item ? "updated" : "added");
  },
});

const absent = defineState("cron.absent", {
  summary: "Keeps a job out of a user's crontab.",
  args: job,
  takesAnything: true,
  probe,
  plan(given, table) {
    const item = findJob(given, table);
    return planRemoval(
      given,
      "Cron",
      table,
      !given.special || item?.job?.schedule[0] === given.special ? item : undefined,
    );
  },
});

const envPresent = defineState("cron.env_present", {
  summary: "Keeps a variable in a user's crontab, above the jobs.",
  args: variable.extend({ value: oneLine.default("").describe("Its value.") }),
  probe,
  plan(given, table) {
    const value = given.value || '""';
    const item = table.items.find((it) => it.variable?.name === given.name);
    if (item?.variable?.value === value) return unchanged(`Cron env ${given.name} already present`);
    const others = table.items.filter((other) => other !== item);
    const firstJob = others.findIndex((it) => it.job);
    const items = others.toSpliced(firstJob < 0 ? others.length : firstJob, 0, { lines: [`${given.name}=${value}`] });
    return planItems(given, "Cron env", { ...table, items }, item ? "updated" : "added");
  },
});

const envAbsent = defineState("cron.env_absent", {
  summary: "Keeps a variable out of a user's crontab.",
  args: variable,
  probe,
  plan: (given, table) =>
    planRemoval(
      given,
      "Cron env",
      table,
      table.items.find((it) => it.variable?.name === given.name),
    ),
});

export const cronStates = [present, absent, envPresent, envAbsent];
