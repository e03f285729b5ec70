import {
  type Action,
  defineState,
  dictFromPlain,
  listOf,
  type Plan,
  type Prober,
  refusal,
  refusedAtApply,
  str,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { type Content, copied } from "../shared/file/content.ts";
import { withoutCredentials } from "../shared/file/download.ts";
import { findSource, sources } from "../shared/file/source.ts";
import { Fault, orFault } from "../shared/programs.ts";
import { type Engine, planOf, surveying } from "./engine.ts";
import { building, buildOptions, loading, matchesIn, pullReport } from "./image-sources.ts";
import { type Image, imageNamed } from "./objects.ts";
import { clientTimeout } from "./settings.ts";

const presentArguments = z.object({
  name: text.describe("The image."),
  tag: z
    .union([text, z.number().transform((number) => str(number))], "must be text")
    .nullish()
    .describe("Its tag. It is required with build or load."),
  build: text.nullish().describe("Build it from this folder of the host, or from this URL."),
  load: sources.optional().describe("Load it from this archive."),
  force: truthy.default(false).describe("Pull, build or load it even if it is there. A watch does so too."),
  client_timeout: clientTimeout,
  dockerfile: text.nullish().describe("The Dockerfile, relative to build."),
  kwargs: buildOptions,
});
type Present = z.output<typeof presentArguments>;

interface Found {
  engine: Engine;
  image?: Image;
  archive?: Content | Fault;
}

const fullName = ({ name, tag }: Present): string => (tag ? `${name}:${tag}` : name);
const archiveUrl = ({ load }: Present): string => withoutCredentials(load?.candidates[0]?.url ?? "");

function probe(args: Present, host: Prober): Promise<Found | Fault> {
  return surveying(host, async (engine) => {
    const image = await imageNamed(fullName(args), engine, host);
    if (!args.load || !archiveUrl(args) || (image && !args.force)) return { image };
    const reader = { ...(await host.turn()), host };
    const archive = findSource(args.load, reader).then((source) => copied(source, undefined, reader));
    return { image, archive: await orFault(archive) };
  });
}

function fetching(args: Present, { engine, archive }: Found): Action[] {
  if (args.build) return [building(engine, fullName(args), { ...args, build: args.build })];
  if (archive instanceof Fault) return [];
  return [archive ? loading(engine, fullName(args), archive) : engine.action("pull", "--", fullName(args))];
}

function planPresent(args: Present, found: Found | Fault): Plan {
  const [name, path] = [fullName(args), archiveUrl(args)];
  if (args.build && path) return refusal("Only one of 'build' and 'load' is permitted.");
  if ((args.build || path) && !args.tag) return refusal("The 'tag' argument is required with 'build' or 'load'.");
  const done = args.build ? "built" : path ? "loaded" : "pulled";
  const comment = `Image ${name} will be ${done}`;
  if (found instanceof Fault) return found.pending(comment);
  if (found.image && !args.force) return unchanged(`Image ${name} already present`);
  const plan = planOf(fetching(args, found), `Image ${name} could not be ${done}`, {
    preview: () => ({ result: null, comment }),
    async conclude([reply], host) {
      const image = await imageNamed(name, found.engine, host);
      if (!image) return { result: false, comment: `Image '${name}' is not present after it was ${done}` };
      if (image.Id === found.image?.Id)
        return { result: true, comment: `Image '${name}' was ${done}, but there were no changes` };
      const id = image.Id.replace("sha256:", "").slice(0, 12);
      const changes = {
        built: { Id: id, Image: image.RepoTags },
        loaded: { Path: path, Layers: [id], Image: name },
        pulled: pullReport(reply!.stdout.toString(), found.engine),
      }[done];
      return {
        result: true,
        comment: `Image '${name}' was ${done}`,
        changes: dictFromPlain({ Time_Elapsed: found.engine.elapsed(), ...changes }),
      };
    },
  });
  return refusedAtApply(found.archive instanceof Fault ? found.archive.reason : "", plan);
}

const shared = { args: presentArguments, unsupported: ["sls", "insecure_registry"], runsNoCommand: true } as const;

export const imagePresent = defineState("docker_image.present", {
  ...shared,
  summary: "Pulls, builds or loads an image that the host lacks.",
  probe,
  plan: planPresent,
  onWatch: defineState("docker_image.mod_watch", {
    ...shared,
    summary: "Pulls, builds or loads an image again.",
    probe: (args, host) => probe({ ...args, force: true }, host),
    plan: (args, found) => planPresent({ ...args, force: true }, found),
  }),
});

export const imageAbsent = defineState("docker_image.absent", {
  summary: "Removes an image's name, and the image with its last name.",
  args: z.object({
    name: text.describe("The image."),
    images: listOf(text).nullish().describe("Several images, in place of name."),
    force: truthy.default(false).describe("Remove it even if a stopped container uses it."),
  }),
  runsNoCommand: true,
  probe: ({ name, images }, host) =>
    surveying(host, async (engine) => {
      const names = images ?? [name];
      const found = await Promise.all(names.map((one) => imageNamed(one, engine, host)));
      return { present: names.filter((_one, index) => found[index]) };
    }),
  plan({ name, images, force }, found) {
    if (found instanceof Fault) return refusal(found.reason);
    const { engine, present } = found;
    if (present.length === 0)
      return unchanged(images ? "All specified images are not present" : `Image ${name} is not present`);
    const saying = (one: string, several: string): string =>
      present.length === 1
        ? `Image ${present[0]} ${one} removed`
        : `The following images ${several} removed: ${present.join(", ")}`;
    return planOf([engine.action("rmi", `--force=${force}`, "--", ...present)], "Failed to remove an image", {
      preview: () => ({ result: null, comment: saying("will be", "will be") }),
      conclude([reply]) {
        const output = reply!.stdout.toString();
        const changes = {
          Layers: matchesIn(output, /^Deleted: (.*)/),
          Tags: matchesIn(output, /^Untagged: ([^@]*)$/),
          retcode: 0,
        };
        return { result: true, comment: saying("was", "were"), changes: dictFromPlain(changes) };
      },
    });
  },
});
