import {
  ACTS_WITHOUT_COMMANDS,
  type Action,
  applyNow,
  type CallContext,
  defineFunction,
  Dict,
  dictFromPlain,
  type ExecutionFunction,
  fail,
  integer,
  proberOf,
  READS,
  READS_CONTENTS,
  runOrFail,
  sh,
  str,
  text,
  truthy,
  Tuple,
  type Value,
  z,
} from "../api.ts";
import { outputOf } from "../shared/programs.ts";
import { type Engine, engineOf, pathOf } from "./engine.ts";
import { pullReport } from "./image-sources.ts";
import { imageAbsent } from "./images.ts";
import { removing, stopping } from "./lifecycle.ts";
import { type Container, containerNamed, imageNamed, listContainers, stateOf } from "./objects.ts";
import { clientTimeout } from "./settings.ts";

const named = z.object({ name: text.describe("Its name or ID.") });
const all = truthy.default(false).describe("Include those that are stopped.");
const timeout = integer.nullish().describe("The seconds that it has to stop before it is killed.");

async function get(path: string, context: CallContext): Promise<Value> {
  return (
    (await (await engineOf(context)).get(path, proberOf(context))) ??
    fail(`Docker has no ${path.replace(/\/json$/, "")}.`)
  );
}

async function lookUp(name: string, context: CallContext): Promise<Container | undefined> {
  return containerNamed(name, await engineOf(context), proberOf(context));
}

const existing = async (name: string, context: CallContext): Promise<Container> =>
  (await lookUp(name, context)) ?? fail(`No such container: ${name}`);

async function act(context: CallContext, actionOf: (engine: Engine) => Action): Promise<string> {
  return runOrFail(context, actionOf(await engineOf(context)));
}

/** Gives a list of objects as a mapping from their IDs. */
function byId(objects: Value): Dict {
  const dicts = [objects].flat().filter((one) => one instanceof Dict);
  return new Dict(dicts.map((one) => [one.get("Id") ?? null, new Dict([...one].filter(([key]) => key !== "Id"))]));
}

const inspector = (kind: string, suffix = ""): ExecutionFunction =>
  defineFunction(`docker.inspect_${kind}`, {
    ...READS_CONTENTS,
    summary: `All that Docker says of one ${kind}.`,
    args: named,
    run: ({ name }, context) => get(pathOf(`${kind}s`, name) + suffix, context),
  });

const lister = (name: string, summary: string): ExecutionFunction =>
  defineFunction(`docker.${name}`, {
    ...READS,
    summary,
    args: z.object({}),
    run: (_args, context) => get(`/${name}`, context),
  });

const readers = [
  inspector("container", "/json"),
  inspector("image", "/json"),
  inspector("network"),
  inspector("volume"),
  lister("info", "What the Docker daemon says of itself."),
  lister("networks", "Docker's networks."),
  lister("volumes", "Docker's volumes, under the key Volumes."),
  defineFunction("docker.version", {
    ...READS,
    summary: "The versions of Docker and its API.",
    args: z.object({}),
    async run(_args, context) {
      const about = await get("/version", context);
      if (!(about instanceof Dict)) return fail("Docker gave no version.");
      for (const key of ["Version", "ApiVersion"]) {
        const numbers = /^\d+(?:\.\d+)*/.exec(str(about.get(key) ?? ""))?.[0].split(".");
        if (numbers) about.set(`${key}Info`, new Tuple(numbers.map(BigInt)));
      }
      return about;
    },
  }),
  defineFunction("docker.ps", {
    ...READS_CONTENTS,
    summary: "The running containers, by ID.",
    args: z.object({ all }),
    run: async (args, context) => byId(await get(`/containers/json?all=${args.all}`, context)),
  }),
  defineFunction("docker.images", {
    ...READS,
    summary: "The images, by ID.",
    args: z.object({ all: truthy.default(false).describe("Include those that have no name.") }),
    run: async (args, context) =>
      byId(
        await get(
          args.all ? "/images/json?all=true" : `/images/json?filters=${encodeURIComponent('{"dangling":["false"]}')}`,
          context,
        ),
      ),
  }),
  defineFunction("docker.list_containers", {
    ...READS,
    summary: "The names of the running containers.",
    args: z.object({ all }),
    async run(args, context) {
      const containers = await listContainers(args.all, await engineOf(context), proberOf(context));
      return containers.flatMap(({ Names }) => Names.map((name) => name.slice(1))).toSorted();
    },
  }),
  defineFunction("docker.list_tags", {
    ...READS,
    summary: "The names of all images.",
    args: z.object({}),
    async run(_args, context) {
      const schema = z.array(z.object({ RepoTags: z.array(z.string()).nullish() }));
      const images = (await (await engineOf(context)).read("/images/json", schema, proberOf(context))) ?? [];
      return images
        .flatMap(({ RepoTags }) => RepoTags ?? [])
        .filter((tag) => tag !== "<none>:<none>")
        .toSorted();
    },
  }),
  defineFunction("docker.resolve_image_id", {
    ...READS,
    summary: "The ID of an image, or False if the host lacks it.",
    args: named,
    run: async ({ name }, context) => (await imageNamed(name, await engineOf(context), proberOf(context)))?.Id ?? false,
  }),
  defineFunction("docker.exists", {
    ...READS,
    summary: "Whether a container exists.",
    args: named,
    run: async ({ name }, context) => (await lookUp(name, context)) !== undefined,
  }),
  defineFunction("docker.state", {
    ...READS,
    summary: "Whether a container is running, paused or stopped.",
    args: named,
    run: async ({ name }, context) => stateOf(await existing(name, context)),
  }),
  defineFunction("docker.logs", {
    ...READS_CONTENTS,
    summary: "What a container has printed.",
    args: named.extend({ tail: text.default("all").describe("How many of the last lines.") }),
    async run({ name, tail }, context) {
      const logs = (await engineOf(context)).command("logs", `--tail=${tail}`, (await existing(name, context)).Id);
      return outputOf(`read the logs of ${name}`, sh`${logs} 2>&1`, proberOf(context));
    },
  }),
];

/** Defines a function that brings a container to a state, and gives the state before and after. */
function changer(
  verb: string,
  summary: string,
  goal: string,
  actionOf: (engine: Engine, container: Container, seconds?: number | null) => Action,
): ExecutionFunction {
  return defineFunction(`docker.${verb}`, {
    ...ACTS_WITHOUT_COMMANDS,
    summary,
    args: verb === "start" ? named : named.extend({ timeout }),
    async run(args: { name: string; timeout?: number | null }, context) {
      const before = await existing(args.name, context);
      const old = stateOf(before);
      if (old === goal && verb !== "restart")
        return dictFromPlain({
          result: false,
          state: { old, new: old },
          comment: `Container '${args.name}' already ${goal}`,
        });
      await act(context, (engine) => actionOf(engine, before, args.timeout));
      const after = await lookUp(before.Id, context);
      const state = { old, new: after ? stateOf(after) : null };
      return dictFromPlain({ result: state.new === goal, state, restarted: verb === "restart" || undefined });
    },
  });
}

const writers = [
  changer("start", "Starts a container.", "running", (engine, { Id }) => engine.action("start", Id)),
  changer("stop", "Stops a container.", "stopped", stopping),
  changer("restart", "Restarts a container.", "running", (engine, { Id }, seconds) =>
    engine.action("restart", "-t", String(seconds ?? 10), Id),
  ),
  defineFunction("docker.signal", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Sends a container a signal.",
    args: named.extend({ signal: text.describe("Its name or number.") }),
    async run({ name, signal }, context) {
      const { Id } = await existing(name, context);
      await act(context, (engine) => engine.action("kill", "--signal", signal, Id));
      return true;
    },
  }),
  defineFunction("docker.rm", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Removes a container, and gives its ID in a list.",
    args: named.extend({
      force: truthy.default(false).describe("Kill it if it is running."),
      volumes: truthy.default(false).describe("Remove its unnamed volumes too."),
      stop: truthy.default(false).describe("Stop it if it is running."),
      timeout,
    }),
    async run({ name, force, volumes, stop, timeout: seconds }, context) {
      const container = await existing(name, context);
      if (stop && !force) await act(context, (engine) => stopping(engine, container, seconds));
      await act(context, (engine) =>
        stop && container.HostConfig["AutoRemove"] === true && !force
          ? removing(engine, container)
          : engine.action("rm", `--force=${force}`, `--volumes=${volumes}`, container.Id),
      );
      return [container.Id];
    },
  }),
  defineFunction("docker.pull", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Pulls an image.",
    args: z.object({ image: text.describe("The image."), client_timeout: clientTimeout }),
    async run({ image }, context) {
      const engine = await engineOf(context);
      return dictFromPlain(pullReport(await runOrFail(context, engine.action("pull", "--", image)), engine));
    },
  }),
  defineFunction("docker.rmi", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Removes an image's name, and the image with its last name.",
    args: imageAbsent.args.pick({ name: true, force: true }),
    run: (args, context) => applyNow(imageAbsent, { ...args, images: null }, context),
  }),
];

export const dockerFunctions = [...readers, ...writers];
