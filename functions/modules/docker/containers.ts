/** The container states other than `running`. */
import {
  defineState,
  dictFromPlain,
  integer,
  listOf,
  type Plan,
  refusal,
  refusedAtApply,
  type Report,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { Fault } from "../shared/programs.ts";
import { planOf, surveying } from "./engine.ts";
import { afterPulling, containerArguments, creating, probeContainer, stopping, type Survey } from "./lifecycle.ts";
import { containerNamed, stateOf } from "./objects.ts";
import { UNSUPPORTED_SETTINGS } from "./settings.ts";

const { name: containerName } = containerArguments;

const stopped = defineState("docker_container.stopped", {
  summary: "Keeps containers stopped.",
  args: z.object({
    name: containerName,
    containers: listOf(text).nullish().describe("Several containers, in place of name."),
    shutdown_timeout: integer.nullish().describe("The seconds that each has to stop before it is killed."),
    unpause: truthy.default(false).describe("Stop one that is paused too."),
    error_on_absent: truthy.default(true).describe("Fail if one does not exist."),
  }),
  runsNoCommand: true,
  onWatch: "itself",
  probe: ({ name, containers }, host) =>
    surveying(host, async (engine) => ({
      targets: await Promise.all(
        (containers ?? [name]).map(async (one) => ({ name: one, container: await containerNamed(one, engine, host) })),
      ),
    })),
  plan(args, found) {
    if (found instanceof Fault) return refusal(found.reason);
    const { engine, targets } = found;
    const listed = (some: { name: string }[]): string => some.map(({ name }) => name).join(", ");
    const absent = listed(targets.filter(({ container }) => !container));
    const paused = listed(targets.filter(({ container }) => container?.State.Paused));
    if (absent && args.error_on_absent) return refusal(`The following container(s) are absent: ${absent}`);
    if (paused && !args.unpause) return refusal(`The following container(s) are paused: ${paused}`);
    const up = targets.flatMap(({ name, container }) => (container?.State.Running ? [{ name, container }] : []));
    const subject = targets.length === 1 ? `Container '${listed(targets)}' is` : "All specified containers are";
    if (up.length === 0) return unchanged(`${subject} ${absent ? "absent or " : ""}not running`);
    const changes = Object.fromEntries(
      up.map(({ name, container }) => [name, { result: true, state: { old: stateOf(container), new: "stopped" } }]),
    );
    const actions = up.map(({ container }) => stopping(engine, container, args.shutdown_timeout));
    return planOf(actions, "Failed to stop a container", {
      preview: () => ({ result: null, comment: `The following container(s) will be stopped: ${listed(up)}` }),
      conclude: () => ({
        result: true,
        comment: `The following container(s) were stopped: ${listed(up)}`,
        changes: dictFromPlain(changes),
      }),
    });
  },
});

const absent = defineState("docker_container.absent", {
  summary: "Removes a container. Its volumes stay.",
  args: z.object({ name: containerName, force: truthy.default(false).describe("Kill it if it is running.") }),
  runsNoCommand: true,
  probe: ({ name }, host) =>
    surveying(host, async (engine) => ({ container: await containerNamed(name, engine, host) })),
  plan({ name, force }, found) {
    if (found instanceof Fault) return refusal(found.reason);
    const { engine, container } = found;
    if (!container) return unchanged(`Container '${name}' does not exist`);
    const isUp = container.State.Running;
    if (isUp && !force) return refusal("Container is running, set force to True to forcibly remove it");
    return planOf([engine.action("rm", `--force=${force}`, container.Id)], `Failed to remove container '${name}'`, {
      preview: () => ({ result: null, comment: `Container '${name}' will be removed` }),
      conclude: () => ({
        result: true,
        comment: `${isUp ? "Forcibly" : "Successfully"} removed container '${name}'`,
        changes: dictFromPlain({ removed: [container.Id] }),
      }),
    });
  },
});

const runArguments = z.object({
  ...containerArguments,
  bg: truthy.default(false).describe("Do not wait for it."),
  failhard: truthy.default(true).describe("Fail if it exits with a code other than 0."),
  replace: truthy.default(false).describe("First remove a stopped container of this name."),
  force: truthy.default(false).describe("With replace, remove a running one too."),
});
type Run = z.output<typeof runArguments>;

function obstacleTo({ name, replace, force }: Run, { container }: Survey): string {
  if (container?.State.Running && !(replace && force))
    return `Container '${name}' exists and is running. Use replace and force to remove it first.`;
  return container && !replace ? `Container '${name}' exists. Use replace to remove it first.` : "";
}

function planRun(
  args: Run,
  { engine, container, settings: { Config, HostConfig } }: Survey,
  preview: () => Report,
): Plan {
  const { name, bg } = args;

  // The daemon would remove the container before its exit code and its output could be read.
  const removesAfter = !bg && HostConfig["AutoRemove"] === true;
  const settings = { Config, HostConfig: { ...HostConfig, AutoRemove: bg && HostConfig["AutoRemove"] === true } };
  const before = container ? [engine.action("rm", "--force", container.Id)] : [];
  const waiting = [engine.action("wait", "--", name), { run: sh`${engine.command("logs", "--", name)} 2>&1 || :` }];
  const actions = [
    ...before,
    creating(engine, name, args, settings),
    engine.action("start", "--", name),
    ...(bg ? [] : waiting),
    ...(removesAfter ? [engine.action("rm", "--", name)] : []),
  ];
  return planOf(actions, "Encountered error running container", {
    preview,
    conclude(replies) {
      const [created = "", , code, Logs] = replies.slice(before.length).map(({ stdout }) => stdout.toString());
      const made = {
        ...(JSON.parse(created) as object),
        Replaces: container && [container.Id],
        Name: name,
        Time_Elapsed: engine.elapsed(),
      };
      if (bg) return { result: true, comment: "Container was run in the background", changes: dictFromPlain(made) };
      const ExitCode = Number(code);
      return {
        result: ExitCode === 0 || !args.failhard,
        comment: `Container ran and exited with a return code of ${ExitCode}`,
        changes: dictFromPlain({ ...made, Logs, ExitCode }),
      };
    },
  });
}

const run = defineState("docker_container.run", {
  summary:
    "Runs a container once, each time that the state is applied. It takes the settings of docker_container.running.",
  args: runArguments,
  unsupported: [...UNSUPPORTED_SETTINGS, "watch_action", "start", "shutdown_timeout", "follow"],
  runsNoCommand: true,
  onWatch: "itself",
  probe: probeContainer,
  plan(args, found) {
    const comment = `Container would be run${args.bg ? " in the background" : ""}`;
    if (found instanceof Fault) return found.pending(comment);
    const preview = (): Report => ({ result: null, comment });
    const plan = planRun(args, found, preview);
    const whole = found.image ? plan : afterPulling(args.image, found.engine, preview, () => plan);
    return refusedAtApply(found.lackingNetworks || obstacleTo(args, found), whole);
  },
});

export const containerStates = [stopped, absent, run];
