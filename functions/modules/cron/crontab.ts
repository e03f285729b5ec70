import { defineFact } from "../../engine/facts.ts";
import type { Action } from "../../engine/plan.ts";
import { type Command, sh } from "../../ssh/command.ts";
import { decode, encode, linesIn, withoutEnd } from "../file/edit.ts";

/** These are Salt's own marks, so that the jobs that it wrote are recognised. */
const HEADING = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER = "SALT_CRON_IDENTIFIER:";
const DISABLED = "#DISABLED#";

export interface CronJob {
  /** Five fields, or one such as `@daily`. */
  schedule: string[];
  command: string;
  isDisabled: boolean;
  comment: string;
  identifier?: string;
}

/** A job with its comments, a variable, or anything else. */
export interface Item {
  lines: string[];
  job?: CronJob;
  variable?: { name: string; value: string };
}

export interface Crontab {
  unmanaged: string[];
  items: Item[];
}

/** Only root may name a user, even its own. */
const crontab = (user: Command, word: string): Command =>
  sh`if [ "$(id -un)" = ${user} ]; then crontab ${word}; else crontab -u ${user} ${word}; fi`;

/** Empty for a user or a cron that an earlier state has yet to add. Any other failure must not pass for an empty table. */
export const crontabFact = defineFact<Crontab>({
  describe: (user) => `read the crontab of ${user}`,
  ask: (users) => sh`export LC_ALL=C; for user in ${users}; do
      if command -v crontab >/dev/null && id -- "$user" >/dev/null 2>&1; then
        { said=$(${crontab(sh`"$user"`, "-l")} 2>&1 >&3); } 3>&1 ||
          case $said in *'no crontab'* | *'No such file'*) ;; *) echo "$said" >&2; exit 1 ;; esac
      fi; printf '\0'
    done`,
  parse: (output) => decode(output).split("\0").slice(0, -1).map(parseCrontab),
});

function parseCrontab(content: string): Crontab {
  const lines = linesIn(content).map(withoutEnd);
  const start = lines.includes(HEADING) ? lines.indexOf(HEADING) : lines.length;
  const items: Item[] = [];
  let comments: string[] = [];
  for (const line of lines.slice(start + 1)) {
    if (line.startsWith("#") && !line.startsWith(DISABLED)) {
      comments.push(line);
      continue;
    }
    const [, name, value = ""] = /^([^\s=#]+)=(.*)$/.exec(line) ?? [];
    if (name === undefined) items.push({ lines: [...comments, line], job: parseJob(line, comments) });
    else items.push({ lines: comments }, { lines: [line], variable: { name, value } });
    comments = [];
  }
  return { unmanaged: lines.slice(0, start), items: [...items, { lines: comments }] };
}

function parseJob(line: string, comments: string[]): CronJob | undefined {
  const [, disabled, schedule, command = ""] = /^(#DISABLED#)?(@\w+|[\d*]\S*(?:\s+\S+){4})\s+(.+)$/.exec(line) ?? [];
  const [comment = "", identifier] = comments
    .map((it) => it.replace(/^[# ]+/, ""))
    .join("\n")
    .split(IDENTIFIER);
  return schedule === undefined
    ? undefined
    : { schedule: schedule.split(/\s+/), command, isDisabled: Boolean(disabled), comment: comment.trim(), identifier };
}

export function jobItem(job: CronJob): Item {
  const note = [job.comment.replaceAll("\n", "\n# "), job.identifier && IDENTIFIER + job.identifier]
    .filter(Boolean)
    .join(" ");
  return {
    job,
    lines: [
      ...(note ? [`# ${note}`] : []),
      `${job.isDisabled ? DISABLED : ""}${job.schedule.join(" ")} ${job.command}`,
    ],
  };
}

export function install(user: string, { unmanaged, items }: Crontab): Action {
  const lines = [...unmanaged, HEADING, ...items.flatMap((item) => item.lines)];
  return { run: crontab(sh`${user}`, "-"), stdin: encode(`${lines.join("\n")}\n`) };
}
