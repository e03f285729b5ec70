import {
  type Action,
  allOf,
  amended,
  anyValue,
  changing,
  defineState,
  Dict,
  isTruthy,
  numeric,
  type Plan,
  reasonOf,
  refusal,
  type Report,
  sh,
  str,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { missing, planBoot } from "./boot.ts";
import type { Verb } from "./init-system.ts";
import { complaintAmong, onceCurrent, type Service, serviceName, sig, survey } from "./survey.ts";
import { masking } from "./systemd.ts";

const deadArguments = z.object({
  name: serviceName,
  enable: anyValue
    .transform((given) =>
      given === null ? undefined : typeof given === "string" ? /^(true|0*[1-9]\d*)$/i.test(given) : isTruthy(given),
    )
    .optional()
    .describe("Whether it starts at boot. Left alone when omitted."),
  enabled: anyValue.optional().describe('Fails the state, as in Salt: it is a slip for "enable".'),
  sig,
  init_delay: numeric.default(0).describe("Seconds to wait after starting or stopping it."),
  no_block: truthy.default(false).describe("systemd: do not wait for it to start or stop."),
  timeout: numeric.nullish().describe("Limits onlyif and unless. As in Salt on Linux, it does not limit the service."),
});

const runningArguments = deadArguments.extend({
  reload: truthy.default(false).describe("When a watch fires, reload it rather than restart it."),
  force: truthy.default(false).describe("With reload, use force-reload."),
  full_restart: truthy.default(false).describe("Accepted. Every restart stops the service and starts it again."),
  unmask: truthy.default(false).describe("systemd: unmask it first."),
  unmask_runtime: truthy.default(false).describe("systemd: remove a runtime mask first."),
  wait: numeric.nullish().describe("Accepted. As in Salt, it has no effect: use init_delay."),
});

type Arguments = z.output<typeof deadArguments> & Partial<z.output<typeof runningArguments>>;

/** Salt's words for each direction. */
const UP = {
  verb: "start",
  already: "running",
  wouldHave: "started",
  preview: "is set to start",
  failure: "failed to start",
  success: (name: string) => `Started service ${name}`,
} as const;
const DOWN = {
  verb: "stop",
  already: "dead",
  wouldHave: "stopped",
  preview: "is set to be killed",
  failure: "failed to die",
  success: (name: string) => `Service ${name} was killed`,
} as const;
type Direction = typeof UP | typeof DOWN;

const hasArrived = (direction: Direction, { isRunning, isStarting }: Service): boolean =>
  direction === UP ? isRunning : !isRunning && !isStarting;

function controlling(verb: Verb, args: Arguments, { init }: Service): Action {
  const delay = args.init_delay > 0 ? [sh`sleep ${String(args.init_delay)}`] : [];
  return { run: allOf([init.control(verb, args.name, args), ...delay]) };
}

function planState(direction: Direction, args: Arguments, service: Service): Plan {
  const { name, enable } = args;
  if (args.enabled !== undefined) {
    return refusal(`Service ${name} uses non-existent option "enabled".  Perhaps "enable" option was intended?`);
  }
  if (!service.isAvailable) return missing(name, direction === DOWN, direction.wouldHave);
  if (!hasArrived(direction, service)) return planMove(direction, args, service);
  if (enable !== undefined && enable !== service.isEnabled) return planBoot(name, enable, service);
  return unchanged(`The service ${name} is already ${direction.already}`);
}

function planMove(direction: Direction, args: Arguments, service: Service): Plan {
  const { name, enable, init_delay: delay } = args;
  const failure = `Service ${name} ${direction.failure}`;
  return {
    actions: [controlling(direction.verb, args, service)],
    preview: () => ({ result: null, comment: `Service ${name} ${direction.preview}` }),
    conclude: (replies) => ({ result: false, comment: `${failure}: ${complaintAmong(replies)}` }),
    async next(_replies, host) {
      const after = await survey(args, host);
      const isDone = args.no_block || hasArrived(direction, after);
      const rest =
        enable === undefined ? unchanged(direction.success(name)) : planBoot(name, enable, after, direction.already);
      return amended(rest, (report) => ({
        result: isDone && report.result,
        comment: `${isDone ? str(report.comment) : failure}${delay && direction === UP ? `\nDelayed return for ${delay} seconds` : ""}`,
        changes: report.changes ?? (isDone ? new Dict([[name, direction === UP]]) : undefined),
      }));
    },
  };
}

/** Removes the masks that the state asks to, and then carries on. */
function onceUnmasked(args: Arguments, service: Service, decide: (service: Service) => Plan): Plan {
  const { name } = args;
  const actions = [
    ...(args.unmask && service.isMasked ? [{ run: masking("unmask", name, false) }] : []),
    ...(args.unmask_runtime && service.isRuntimeMasked ? [{ run: masking("unmask", name, true) }] : []),
  ];
  if (actions.length === 0) return decide(service);
  const adding = (report: Report, tense: string): Report => ({
    ...report,
    comment: `${str(report.comment)}\nService ${name} ${tense} unmasked`,
  });
  return {
    actions,
    preview: async (host) => ({ ...adding(await decide(service).preview(host), "would be"), result: null }),
    conclude: (replies) => ({
      result: false,
      comment: `Failed to unmask service '${name}': ${complaintAmong(replies)}`,
    }),
    next: async (_replies, host) => amended(decide(await survey(args, host)), (report) => adding(report, "was")),
  };
}

const PARTICIPLES = {
  start: "started",
  stop: "stopped",
  restart: "restarted",
  reload: "reloaded",
  "force-reload": "forcefully reloaded",
};

function planWatch(verb: keyof typeof PARTICIPLES, args: Arguments, service: Service): Plan {
  return changing({
    action: controlling(verb, args, service),
    preview: { comment: `Service is set to be ${PARTICIPLES[verb]}` },
    success: { comment: `Service ${PARTICIPLES[verb]}`, changes: new Dict([[args.name, true]]) },
    failure: (reply) => ({ comment: `Failed to ${verb} the service: ${reasonOf(reply)}` }),
  });
}

function watchVerb({ reload, force }: Arguments, { isRunning }: Service): keyof typeof PARTICIPLES {
  if (!isRunning) return "start";
  if (!reload) return "restart";
  return force ? "force-reload" : "reload";
}

export const running = defineState("service.running", {
  summary: "Keeps a service running. A watch restarts or reloads it.",
  args: runningArguments,
  unsupported: ["root", "runlevels", "beacon"],
  onWatch: defineState("service.mod_watch", {
    summary: "Restarts, reloads or starts the service.",
    args: runningArguments,
    probe: survey,
    plan: (args, found) => onceCurrent(args, found, (service) => planWatch(watchVerb(args, service), args, service)),
  }),
  probe: survey,
  plan: (args, found) =>
    onceCurrent(args, found, (current) => onceUnmasked(args, current, (service) => planState(UP, args, service))),
});

export const dead = defineState("service.dead", {
  summary: "Keeps a service stopped.",
  args: deadArguments,
  unsupported: ["root", "runlevels", "beacon"],
  onWatch: defineState("service.mod_watch", {
    summary: "Stops the service.",
    args: deadArguments,
    probe: survey,
    plan: (args, found) => (found.isRunning ? planWatch("stop", args, found) : unchanged("Service is already stopped")),
  }),
  probe: survey,
  plan: (args, found) => onceCurrent(args, found, (service) => planState(DOWN, args, service)),
});
