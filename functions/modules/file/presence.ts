import { dirname, isAbsolute } from "node:path/posix";
import {
  allOf,
  changing,
  type Command,
  defineState,
  Dict,
  named,
  pathFact,
  reasonOf,
  refusal,
  refusedAtApply,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { locate } from "../shared/file/facts.ts";
import { makeParents } from "./permissions.ts";

const args = z.object({ name: text.describe("A path on the host.") });

export const exists = defineState("file.exists", {
  runsNoCommand: true,
  summary: "Fails unless something is at a path.",
  args,
  probe: ({ name }, host) => locate(name, host),
  plan: (_given, { path, at }) =>
    named(
      path,
      at.kind === "absent" ? refusal(`Specified path ${path} does not exist`) : unchanged(`Path ${path} exists`),
    ),
});

export const missing = defineState("file.missing", {
  runsNoCommand: true,
  summary: "Fails if anything is at a path.",
  args,
  manages: () => [],
  probe: ({ name }, host) => locate(name, host),
  plan: (_given, { path, at }) =>
    named(path, at.kind === "absent" ? unchanged(`Path ${path} is missing`) : refusal(`Specified path ${path} exists`)),
});

const seconds = text
  .pipe(z.string().regex(/^\d+$/, "is not a number of seconds: atime and mtime must be integers"))
  .optional();

export const times = z.object({
  atime: seconds.describe("The access time, in seconds since 1970. Now when omitted."),
  mtime: seconds.describe("The modification time, likewise."),
});

export function touching(path: string, { atime, mtime }: z.output<typeof times>): Command {
  const set = (flag: string, time?: string): Command[] =>
    time === undefined ? [] : [sh`touch ${flag} -d ${`@${time}`} -- ${path}`];
  return allOf([sh`touch -- ${path}`, ...set("-a", atime), ...set("-m", mtime)]);
}

export const touch = defineState("file.touch", {
  runsNoCommand: true,
  summary: "Creates an empty file, or sets the times of what is there. As in Salt, that is a change on every run.",
  args: args.extend({ ...times.shape, makedirs: truthy.default(false).describe("Create missing parents.") }),
  async probe({ name }, host) {
    const found = await locate(name, host);
    return { ...found, parent: await host.read(pathFact(dirname(found.path))) };
  },
  plan(given, { path, at, parent }) {
    if (!isAbsolute(path)) return refusal(`Specified file ${path} is not an absolute path`);
    const isNew = at.kind === "absent";
    const changes = Dict.of(isNew ? { new: path } : { touched: path });
    const plan = changing({
      action: { run: allOf([makeParents(path, {}), touching(path, given)]) },
      preview: {
        comment: isNew ? `File ${path} is set to be created` : `Times set to be updated on file ${path}`,
        changes,
      },
      success: {
        comment: isNew
          ? `Created empty file ${path}`
          : `Updated times on ${at.kind === "directory" ? "directory" : "file"} ${path}`,
        changes,
      },
      failure: (reply) => ({ comment: reasonOf(reply) }),
    });
    const lacksParent = parent.kind !== "directory" && !given.makedirs;
    return named(path, refusedAtApply(lacksParent ? `Directory not present to touch file ${path}` : "", plan));
  },
});
