import {
  type Action,
  allOf,
  type CommandResult,
  defineState,
  dictFromPlain,
  type FactReader,
  failureAmong,
  integer,
  type Plan,
  reasonOf,
  refusedAtApply,
  type Report,
  reporting,
  sh,
  text,
  truthy,
  z,
} from "../api.ts";
import { Fault } from "../shared/programs.ts";
import { driftOf, isBlank } from "./drift.ts";
import { type Endpoints, endpointsOf, firstEndpoints, networkChanges, rewiring, wantedEndpoints } from "./endpoints.ts";

import {
  afterPulling,
  containerArguments,
  creating,
  probeContainer,
  removing,
  stopping,
  type Survey,
} from "./lifecycle.ts";
import { type Container, containerNamed, type Fields, type Image, stateOf } from "./objects.ts";
import { UNSUPPORTED_SETTINGS } from "./settings.ts";

const runningArguments = z.object({
  ...containerArguments,
  force: truthy.default(false).describe("Replace it every time."),
  watch_action: text.default("force").describe("What a watch does: force replaces it, and a signal's name sends that."),
  start: truthy.default(true).describe("With False, it is started only when it is first created."),
  shutdown_timeout: integer.nullish().describe("The seconds that it has to stop before it is replaced."),
});
type Running = z.output<typeof runningArguments> & { signal?: string };

/** What is to be done to the container. */
interface Decision extends Survey {
  args: Running;
  networks: Endpoints;
  drift: Record<string, Fields>;
  /** A new container is made, in place of any that there is. */
  makesNew: boolean;
  starts: boolean;
  pulled?: object;
}

function decide(args: Running, found: Survey): Decision {
  const { container, image, settings } = found;
  const isComparable = container !== undefined && image?.Id === container.Image && !args.force;
  const drift = isComparable ? driftOf(settings, container, image) : {};
  const makesNew = !isComparable || !isBlank(drift);
  const starts = !container || (args.start && (makesNew || !container.State.Running));
  return { ...found, args, networks: wantedEndpoints(args.networks, settings), drift, makesNew, starts };
}

const connectionsBefore = ({ container, settings }: Decision): Endpoints =>
  container ? endpointsOf(container) : firstEndpoints(settings);

/** The new container is made under another name first, so that a setting that Docker refuses leaves the old one running. */
function replacing({ engine, args, settings }: Decision, old: Container): Action[] {
  const draft = `${args.name}-seaspray-new`;
  const { run, stdin } = creating(engine, draft, args, settings);
  return [
    { run: sh`${engine.command("rm", "-v", "--", draft)} >/dev/null 2>&1 </dev/null; ${run}`, stdin },
    stopping(engine, old, args.shutdown_timeout),
    removing(engine, old),
    engine.action("rename", "--", draft, args.name),
  ];
}

function actionsOf(decision: Decision): Action[] {
  const { engine, args, settings, container, networks, makesNew, starts } = decision;
  const start = starts ? [engine.action("start", "--", args.name)] : [];
  if (!container) return [creating(engine, args.name, args, settings), ...start];
  if (makesNew) return [...replacing(decision, container), ...start];
  const rewire = rewiring(engine, container.Id, endpointsOf(container), networks);
  return [
    ...(rewire.length > 0 ? [{ run: allOf(rewire) }] : []),
    ...(args.signal && container.State.Running ? [engine.action("kill", "--signal", args.signal, container.Id)] : []),
    ...start,
  ];
}

const sentences = (comments: readonly (string | false | undefined)[]): string => {
  const said = comments.filter(Boolean);
  return said.join(". ") + (said.length > 1 ? "." : "");
};

function configChanges(drift: Fields, Networks: Fields | undefined): Fields | undefined {
  return isBlank(drift) && !Networks ? undefined : { ...drift, Networks };
}

function preview(decision: Decision): Report {
  const { args, container, image, drift, makesNew, starts } = decision;
  const isNewImage = container?.Image !== image?.Id || !image;
  const Networks =
    container && !isNewImage && !args.force ? networkChanges(endpointsOf(container), decision.networks) : undefined;
  const changes = {
    forced_update: args.force || undefined,
    image: isNewImage && !args.force ? { old: container?.Image ?? null, new: image?.Id ?? false } : undefined,
    container: configChanges(drift, Networks),
  };
  const comment = sentences([
    makesNew && `Container '${args.name}' would be ${container ? "replaced" : "created"}`,
    !makesNew && args.signal && `Signal ${args.signal} would be sent to container`,
    Networks && "Network configuration would be updated",
    !makesNew && starts && "Container would be started",
  ]);
  return { result: null, comment, changes: dictFromPlain(changes) };
}

function warningsOf(decision: Decision, after: Container | undefined, replies: readonly CommandResult[]): string[] {
  const { settings, image, makesNew } = decision;
  const created = makesNew && replies[0]?.code === 0 ? replies[0].stdout.toString() : "{}";
  const { Warnings } = z.object({ Warnings: z.array(z.string()).nullish() }).parse(JSON.parse(created));
  const isFresh = after && image && after.Id !== decision.container?.Id;
  const unmet = isFresh ? Object.values(driftOf(settings, after, image)).flatMap((fields) => Object.keys(fields)) : [];
  return [
    ...(Warnings ?? []),
    ...(unmet.length > 0
      ? [`Docker did not keep ${unmet.join(", ")} as given, so each run will replace the container.`]
      : []),
    ...(after?.State.Restarting ? ["The container keeps exiting, and Docker is about to restart it."] : []),
  ];
}

/** Reports what has become of the container, even if only some of the actions succeeded. */
function report(decision: Decision, after: Container | undefined, replies: readonly CommandResult[]): Report {
  const { args, container: before, drift, makesNew, pulled } = decision;
  const failed = failureAmong(replies);
  const isNew = after?.Id !== before?.Id;
  const [was, is] = [before ? stateOf(before) : null, after ? stateOf(after) : null];
  const isNewImage = before && after && before.Image !== after.Image;
  const Networks = after && networkChanges(connectionsBefore(decision), endpointsOf(after));
  const signal = !makesNew && !failed && before?.State.Running ? args.signal : undefined;
  const changes = {
    image: isNewImage ? { old: before.Image, new: after.Image } : pulled,
    container: configChanges(isNew ? drift : {}, Networks),
    container_id: isNew ? { removed: before && [before.Id], added: after?.Id } : undefined,
    signal,
    state: was === is ? undefined : { old: was, new: is },
  };
  const isDown = args.start && is !== "running";
  const comment = sentences([
    !makesNew && !signal && !failed && `Container '${args.name}' is already configured as specified`,
    isNew && after && `${before ? "Replaced" : "Created"} container '${args.name}'`,
    signal && `Sent signal ${signal} to container`,
    !isNew && Networks && "Network configuration was updated",
    was !== null && was !== is && `State changed from '${was}' to '${is ?? "absent"}'`,
    isNewImage && "Container has a new image",
    failed ? reasonOf(failed).replace(/\.$/, "") : isDown && "Container is not running",
  ]);
  const warnings = warningsOf(decision, after, replies);
  return {
    result: !failed && !isDown,
    comment,
    changes: dictFromPlain(changes),
    ...(warnings.length > 0 && { warnings }),
  };
}

function planDecided(decision: Decision): Plan {
  const actions = actionsOf(decision);
  if (actions.length === 0) return reporting(report(decision, decision.container, []));
  const lookAgain = (host: FactReader): Promise<Container | undefined> =>
    containerNamed(decision.args.name, decision.engine, host);
  return {
    actions,
    preview: () => preview(decision),
    conclude: async (replies, host) => report(decision, await lookAgain(host), replies),
  };
}

function planRunning(args: Running, found: Survey | Fault): Plan {
  if (found instanceof Fault) return found.pending(`Container '${args.name}' would be created`);
  const decision = decide(args, found);
  const withImage = (image: Image, pulled: object): Plan =>
    planDecided({ ...decide(args, { ...found, image }), pulled });
  const plan = found.image
    ? planDecided(decision)
    : afterPulling(args.image, found.engine, () => preview(decision), withImage);
  return refusedAtApply(found.lackingNetworks, plan);
}

const shared = {
  args: runningArguments,
  unsupported: UNSUPPORTED_SETTINGS,
  runsNoCommand: true,
  probe: probeContainer,
} as const;

export const running = defineState("docker_container.running", {
  ...shared,
  summary: "Keeps a container running, and replaces it if its image or its settings differ.",
  plan: planRunning,
  onWatch: defineState("docker_container.mod_watch", {
    ...shared,
    summary: "Replaces a container, or sends it a signal.",
    plan: (args, found) =>
      planRunning(
        args.watch_action === "force" ? { ...args, force: true } : { ...args, force: false, signal: args.watch_action },
        found,
      ),
  }),
});
