import {
  type Action,
  type CommandResult,
  defineState,
  Dict,
  type FactReader,
  failureAmong,
  linesOf,
  type Plan,
  reasonOf,
  refusal,
  type Report,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { Fault, orFault, outputOf } from "../shared/programs.ts";
import {
  ALL,
  type Control,
  controlArguments,
  groupOf,
  parseStatus,
  type Process,
  processesNamed,
  statusText,
  targetOf,
  withControl,
} from "./control.ts";

/** How long to wait for a process that is STARTING to prove that it stays up. */
const START_SECONDS = 60;

const named = z.object({
  name: text.describe("A program, a group as GROUP: or GROUP:*, one of its processes as GROUP:NAME, or all."),
  ...controlArguments.shape,
});
type Named = z.output<typeof named>;

const runningArguments = (restarts: boolean) =>
  named.extend({
    restart: truthy.default(restarts).describe("Restart it if it is running. A watch does so unless this is False."),
    update: truthy.default(false).describe("First apply all changes in the configuration, to every program."),
  });
type Running = z.output<ReturnType<typeof runningArguments>>;

const processesOf = async (args: Named, host: FactReader): Promise<Process[]> =>
  processesNamed(args.name, parseStatus(await statusText(args, host)));

const isUp = ({ state }: Process): boolean => state === "RUNNING" || state === "STARTING";

/** What to call it before supervisorctl, which needs the colon for a group. */
const addressOf = (name: string): string => (name === ALL || name.includes(":") ? targetOf(name) : `${name}:`);

const telling = (control: Control, words: string[]): Action => ({ run: withControl(control, sh`ctl ${words} >&2`) });

function failureOf(replies: readonly CommandResult[]): Report | undefined {
  const failed = failureAmong(replies);
  return failed && { result: false, comment: reasonOf(failed) };
}

const done = (name: string, steps: readonly string[]): Report => ({
  result: true,
  comment: steps.at(-1)!,
  changes: new Dict([[targetOf(name), steps.join(" ")]]),
});

/**
 * Starts or restarts processes. supervisorctl calls one "already started" while it is still failing to start, so this
 * waits for the outcome. It judges by the status that ended the wait, as a failing process is soon STARTING again.
 */
function starting(args: Running, verb: "start" | "restart", steps: readonly string[], preview: string): Plan {
  const address = addressOf(args.name);
  const waiting = sh`tries=0
    while said=$(ctl status ${address}); [ $tries -lt ${String(START_SECONDS)} ]; do
      case $said in *' STARTING'*) tries=$((tries + 1)); sleep 1 ;; *) break ;; esac
    done
    printf '%s\n' "$said"`;
  return {
    actions: [telling(args, [verb, address]), { run: withControl(args, waiting) }],
    preview: () => ({ result: null, comment: preview }),
    conclude(replies) {
      const failure = failureOf(replies);
      if (failure) return failure;
      // A program that only does a job and ends has EXITED.
      const down = parseStatus(replies[1]!.stdout.toString()).find(
        (process) => !isUp(process) && process.state !== "EXITED",
      );
      return down
        ? { result: false, comment: `${down.name} is ${down.state}: ${down.reason}` }
        : done(args.name, steps);
    },
  };
}

function planKnown(args: Running, processes: readonly Process[]): Plan {
  const name = targetOf(args.name);
  const [kind, subject] = name.endsWith(":")
    ? ["group", `All services in group '${name}'`]
    : ["service", `Service ${name}`];
  if (args.restart && processes.some(isUp))
    return starting(args, "restart", [`Restarting ${kind}: ${name}`], `${subject} will be restarted`);
  if (processes.every(isUp)) return unchanged(`Not starting already running ${kind}: ${name}`);
  return starting(args, "start", [`Starting ${kind}: ${name}`], `${subject} will be started`);
}

/** Runs some actions, and goes on to the plan that `next` gives. */
const first = (actions: Action[], preview: Plan["preview"], next: Plan["next"]): Plan => ({
  actions,
  preview,
  conclude: (replies) => failureOf(replies)!,
  next,
});

function planAdding(args: Running, actions: Action[], steps: readonly string[], preview: string): Plan {
  return first(
    actions,
    () => ({ result: null, comment: preview }),
    async (_replies, host) =>
      (await processesOf(args, host)).length > 0
        ? starting(args, "start", steps, preview)
        : refusal(`supervisord has no program named ${args.name}.`),
  );
}

const addingPreview = (name: string): string =>
  `${name.endsWith(":") ? `Group '${name}'` : `Service ${name}`} will be added and started`;

interface Found {
  processes: Process[];
  /** The groups that an update would add, restart or remove. */
  outdated: string[];
}

async function survey(args: Running, host: FactReader): Promise<Found> {
  const processes = await processesOf(args, host);
  if (!args.update) return { processes, outdated: [] };
  // This only has the server compare its files with what it runs. No process is touched.
  const rereading = sh`said=$(ctl reread) || { printf %s "$said" >&2; exit 1; }; printf '%s\n' "$said"`;
  const lines = linesOf(await outputOf("read supervisord's configuration", withControl(args, rereading), host));
  return {
    processes,
    outdated: lines.flatMap((line) => /^\S+(?=: (?:available|changed|disappeared)$)/.exec(line) ?? []),
  };
}

function planRunning(args: Running, found: Found | Fault): Plan {
  const name = targetOf(args.name);
  if (found instanceof Fault) return found.pending(addingPreview(name));
  const { processes, outdated } = found;
  const updating = outdated.length > 0 ? [telling(args, ["update"])] : [];
  if (processes.length === 0) {
    if (args.update) return planAdding(args, updating, [`Starting: ${name}`], addingPreview(name));
    const adding = [telling(args, ["reread"]), telling(args, ["add", groupOf(name)])];
    return planAdding(args, adding, [`Adding service: ${name}`, `Starting: ${name}`], addingPreview(name));
  }
  // An update restarts only some programs, so it cannot stand in for a restart of all.
  if (name === ALL ? outdated.length > 0 && !args.restart : outdated.includes(groupOf(name)))
    return planAdding(args, updating, [`Updating: ${name}`], `Service ${name} will be updated`);
  const plan = planKnown(args, processes);
  // An update of other programs is not this state's change, which would keep its watch from restarting it.
  return updating.length > 0
    ? first(
        updating,
        (host) => plan.preview(host),
        () => plan,
      )
    : plan;
}

const probe = (args: Running, host: FactReader): Promise<Found | Fault> => orFault(survey(args, host));

const restarted = defineState("supervisord.mod_watch", {
  summary: "Restarts a program of supervisord.",
  args: runningArguments(true),
  probe,
  plan: planRunning,
});

export const supervisordStates = [
  defineState("supervisord.running", {
    summary: "Keeps a program of supervisord running, and adds it if it is new in the configuration.",
    args: runningArguments(false),
    onWatch: restarted,
    probe,
    plan: planRunning,
  }),
  defineState("supervisord.dead", {
    summary: "Keeps a program of supervisord stopped.",
    args: named,
    onWatch: "itself",
    probe: (args, host) => orFault(statusText(args, host).then(parseStatus)),
    plan(args, all) {
      const { name } = args;
      const preview = `Service ${name} is set to be stopped`;
      if (all instanceof Fault) return all.pending(preview);
      const processes = processesNamed(name, all);
      if (processes.length === 0) {
        const member = all.find((process) => process.name.endsWith(`:${name}`) && isUp(process));
        return member
          ? refusal(`Service ${name} is running in a group. Name it as ${member.name}.`)
          : unchanged(`Service ${name} doesn't exist`);
      }
      // supervisord is about to start a process in BACKOFF again.
      if (!processes.some((process) => isUp(process) || process.state === "BACKOFF"))
        return unchanged(`Service ${name} is not running`);
      return {
        actions: [telling(args, ["stop", addressOf(name)])],
        preview: () => ({ result: null, comment: preview }),
        conclude: (replies) => failureOf(replies) ?? done(name, [`Stopping service: ${name}`]),
      };
    },
  }),
];
