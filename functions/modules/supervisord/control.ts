/** Runs supervisorctl and reads what it prints. */
import { type Command, type FactReader, fail, linesOf, sh, text, z } from "../api.ts";
import { asUser, outputOf } from "../shared/programs.ts";

export const controlArguments = z.object({
  user: text.nullish().describe("The user that runs supervisorctl."),
  conf_file: text.nullish().describe("The configuration file that says how to reach supervisord."),
  bin_env: text.nullish().describe("The path of supervisorctl, or of a virtualenv that has it."),
  runas: text.nullish().describe("The same as user."),
});
export type Control = z.output<typeof controlArguments>;

/** Runs a script in which `ctl` is supervisorctl. */
export function withControl({ user, runas, conf_file: file, bin_env: place }: Control, script: Command): Command {
  return asUser(
    user ?? runas,
    sh`program=${place || "supervisorctl"}
    case $program in */*) [ ! -d "$program" ] || program=$program/bin/supervisorctl ;; esac
    command -v "$program" >/dev/null || { echo "The host has no $program." >&2; exit 127; }
    ctl() { "$program" ${file ? ["-c", file] : []} -- "$@"; }
    ${script}`,
  );
}

/** `group:*` and `group:` both stand for all of a group's processes. */
export const targetOf = (name: string): string => name.replace(/:\*$/, ":");
export const groupOf = (name: string): string => name.split(":")[0]!;

export interface Process {
  name: string;
  state: string;
  reason: string;
}

/** supervisorctl exits with 3 if some process is not running, and prints its errors on stdout. */
export function statusText(control: Control, host: FactReader): Promise<string> {
  const asking = sh`said=$(ctl status); case $? in 0 | 3) printf '%s\n' "$said" ;; *) printf %s "$said" >&2; exit 1 ;; esac`;
  return outputOf("ask supervisord", withControl(control, asking), host);
}

export function parseStatus(output: string): Process[] {
  return linesOf(output)
    .filter(Boolean)
    .map((line) => {
      const [, name = "", state = "", reason = ""] =
        /^(\S+) +(STOPPED|STARTING|RUNNING|BACKOFF|STOPPING|EXITED|FATAL|UNKNOWN) *(.*)$/.exec(line) ??
        fail(`Could not ask supervisord: ${line}`);
      return { name, state, reason };
    });
}

/** supervisorctl takes this name for every process. */
export const ALL = "all";

/** Picks a process, or all of a group's. The status leaves out the group of a process that has the group's name. */
export function processesNamed(name: string, all: readonly Process[]): Process[] {
  if (name === ALL) return [...all];
  const [group, member] = targetOf(name).split(":");
  return all.filter(
    (process) => groupOf(process.name) === group && (!member || process.name.split(":").at(-1) === member),
  );
}
