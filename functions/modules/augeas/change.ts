/** The `augeas` state and functions, which edit files through the host's augtool. `script.ts` writes its commands. */
import {
  ACTS_WITHOUT_COMMANDS,
  applyNow,
  askWithinLimit,
  type CallContext,
  defineFunction,
  defineState,
  Dict,
  type FactReader,
  fail,
  linesOf,
  listOf,
  oneOrMany,
  pathFact,
  type Plan,
  READS_CONTENTS,
  reasonOf,
  refusedAtApply,
  reporting,
  text,
  unchanged,
  z,
} from "../api.ts";
import { readFile } from "../shared/file/content-facts.ts";
import { describeReplacement } from "../shared/file/diff.ts";
import { augtool, quotedPath, type Script, translate } from "./script.ts";

const NOT_FOUND = 127;

const loadPath = oneOrMany(text)
  .transform((all) => all.flatMap((list) => list.split(":")))
  .default([])
  .describe("Further directories of lenses on the host.");

const args = z.object({
  name: text.describe("Only a label."),
  context: text
    .transform((given) => given.replace(/\/+$/, ""))
    .optional()
    .describe("The path, under /files, that the changes are relative to."),
  changes: listOf(text).describe("Commands: set, setm, mv, ins or rm, each with its arguments."),
  lens: text.optional().describe("The lens for the context's file, such as Hosts.lns."),
  load_path: loadPath,
});

const contentsOf = async (paths: readonly string[], host: FactReader): Promise<Buffer[]> =>
  Promise.all(paths.map(async (path) => (await readFile(path, host)) ?? Buffer.alloc(0)));

const unescaped = (path: string): string => path.replace(/\\(.)/g, "$1");

/**
 * Makes the changes in memory, and gives the files that they would alter. augtool goes on after a failed command, and
 * takes a file that it cannot parse for an empty one, so nothing is saved unless this finds no fault.
 */
async function rehearse(script: Script, context: CallContext, host: FactReader): Promise<string[] | Error> {
  const steps = script.changes.map((change) => translate(change, script.context));
  const listing = ["match /augeas/files//path", "match /augeas//error/message", "match /augeas//error"];
  const saving = ["set /augeas/save noop", "save", "match /augeas/events/saved", "match /augeas//error"];
  const lines = [...listing, ...steps.map(({ line }) => line), ...saving];
  const reply = await askWithinLimit(context, augtool(script, lines), "try the changes in augtool");
  if (reply.code === NOT_FOUND) return new Error(reasonOf(reply));
  const found = linesOf(reply.stdout).map((line) => /^\/augeas(\S*(?:\\ \S*)*) = (.*)$/s.exec(line)?.slice(1) ?? []);
  const isUsed = (file: string): boolean => steps.some(({ path }) => `${path}/`.startsWith(`${file}/`));
  const faults = found.flatMap(([node = "", value]) => {
    const file = /^(.*)\/error(?:\/message)?$/.exec(node)?.[1];
    return file && (file.startsWith("/load/") || isUsed(file)) ? [`${file.replace(/^\/files/, "")}: ${value}`] : [];
  });
  if (faults.length > 0 || reply.code !== 0)
    return new Error(`Error: ${[...new Set(faults), reply.stderr.toString().trim()].filter(Boolean).join("\n")}`);
  const saved = found
    .filter(([node]) => node?.startsWith("/events/saved"))
    .map(([, file]) => unescaped(file!).replace(/^\/files/, ""));
  const file = script.context?.replace(/^\/files/, "");
  const isLoaded = found.some(([node, value]) => node?.endsWith("/path") && value === script.context);
  if (file && !isLoaded && saved.length === 0 && (await host.read(pathFact(file))).kind === "file")
    return new Error(`Error: Augeas has no lens for ${file}. Name one with "lens".`);
  return saved;
}

export const change = defineState("augeas.change", {
  runsNoCommand: true,
  secretChanges: true,
  summary: "Edits a configuration file through Augeas.",
  args,
  manages: ({ context }) => (context ? [context.replace(/^\/files/, "")] : []),
  async probe({ load_path: paths, ...given }, host) {
    const script = { ...given, loadPath: paths };
    const files = await rehearse(script, (await host.turn()).context, host);
    return { script, files, before: files instanceof Error ? [] : await contentsOf(files, host) };
  },
  plan(_given, { script, files, before }): Plan {
    // An earlier state may yet install augtool, or write the file.
    if (files instanceof Error)
      return refusedAtApply(files.message, reporting({ result: null, comment: files.message }));
    if (files.length === 0) return unchanged("No changes made");
    const lines = script.changes.map((it) => translate(it, script.context).line);
    return {
      actions: [augtool(script, [...lines, "save"])],
      preview: () => ({ result: null, comment: `Changes would be made to ${files.join(", ")}` }),
      async conclude([reply], host) {
        if (reply!.code !== 0) return { result: false, comment: `Error: ${reasonOf(reply!)}` };
        const after = await contentsOf(files, host);
        const diff = before.map((old, index) => describeReplacement(old, after[index]!)).join("");
        return { result: true, comment: "Changes have been saved", changes: Dict.of({ diff }) };
      },
    };
  },
});

export const augeasFunctions = [
  defineFunction("augeas.execute", {
    ...ACTS_WITHOUT_COMMANDS,
    secretArgs: ["commands"],
    summary: "Makes changes through Augeas, as the state augeas.change does.",
    args: z.object({
      context: args.shape.context,
      lens: args.shape.lens,
      commands: args.shape.changes,
      load_path: loadPath,
    }),
    async run({ commands: changes, ...given }, context) {
      await applyNow(change, { name: "", changes, ...given }, context);
      return Dict.of({ retval: true });
    },
  }),
  defineFunction("augeas.get", {
    ...READS_CONTENTS,
    summary: "The value at a path of Augeas, which is empty text if nothing is there.",
    args: z.object({
      path: text,
      value: text.default("").describe("A further part of the path."),
      load_path: loadPath,
    }),
    async run(given, context) {
      const path = [given.path.replace(/\/+$/, ""), given.value.replace(/^\/+|\/+$/g, "")].filter(Boolean).join("/");
      const reply = await askWithinLimit(
        context,
        augtool({ loadPath: given.load_path }, [`get ${quotedPath(path)}`]),
        "ask augtool",
      );
      if (reply.code !== 0) fail(reasonOf(reply));
      const answer = reply.stdout.toString().slice(path.length, -1);
      return new Dict([[path, answer.startsWith(" = ") ? answer.slice(3) : answer === " (none)" ? null : ""]]);
    },
  }),
];
