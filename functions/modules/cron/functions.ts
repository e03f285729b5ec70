import { askHost, defineFunction, Dict, READS_CONTENTS, text, z } from "../api.ts";
import { crontabFact } from "./crontab.ts";
import { type CronJob, type Crontab, IDENTIFIER } from "./table.ts";

const FIELDS = ["minute", "hour", "daymonth", "month", "dayweek"];

/** Describes the jobs and variables below Salt's heading, and gives the lines above it as they are. */
function listing({ lines, heading, jobs, variables }: Crontab): Dict {
  const managed = jobs.filter(({ index }) => index > heading);
  const described = ({ index, schedule, command, isDisabled, label }: CronJob): Dict => {
    const start = (managed.findLast((job) => job.index < index)?.index ?? heading) + 1;
    const notes = lines.slice(start, index).filter((line) => line.startsWith("#"));
    const comment = notes
      .map((line) =>
        line
          .split(IDENTIFIER)[0]!
          .replace(/^[# ]+/, "")
          .trimEnd(),
      )
      .join("\n");
    const times = schedule.map((field, at) => [schedule.length === 1 ? "spec" : FIELDS[at]!, field] as const);
    const rest = { identifier: label?.identifier ?? null, cmd: command, comment: notes.length > 0 ? comment : null };
    return new Dict([...times, ...Dict.of({ ...rest, commented: isDisabled })]);
  };
  return Dict.of({
    pre: lines.slice(0, heading),
    crons: managed.filter(({ schedule }) => schedule.length > 1).map(described),
    special: managed.filter(({ schedule }) => schedule.length === 1).map(described),
    env: variables
      .filter(({ index }) => index > heading)
      .map(({ index, name }) => Dict.of({ name, value: lines[index]!.replace(/^[^=]*=/, "") })),
  });
}

const args = z.object({ user: text.describe("Whose crontab it is.") });

export const cronFunctions = [
  ...["list_tab", "ls"].map((name) =>
    defineFunction(`cron.${name}`, {
      ...READS_CONTENTS,
      summary: "The jobs and variables in a user's crontab.",
      args,
      run: async ({ user }, context) => listing(await askHost(context, crontabFact(user))),
    }),
  ),
  defineFunction("cron.raw_cron", {
    ...READS_CONTENTS,
    summary: "A user's crontab, as text.",
    args,
    run: async ({ user }, context) =>
      (await askHost(context, crontabFact(user))).lines.map((line) => `${line}\n`).join(""),
  }),
];
