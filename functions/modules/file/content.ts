import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { normalize } from "node:path/posix";
import { z } from "zod";
import { anyValue, dict, oneOrMany, text, truthy } from "../../engine/arguments.ts";
import type { Turn } from "../../engine/define-state.ts";
import { traverse } from "../../match/traverse.ts";
import type { TreeFile } from "../../ports/file-tree.ts";
import { renderTemplate } from "../../sls/render.ts";
import type { RunOptions } from "../../ssh/shell.ts";
import { isTruthy } from "../../values/compare.ts";
import { deepCopy } from "../../values/copy.ts";
import { str } from "../../values/repr.ts";
import { Dict, Tuple, type Value } from "../../values/value.ts";
import { MAX_DIFF_BYTES } from "./facts.ts";

const treeUrl = text.pipe(
  z.string().regex(/^(salt:\/\/|$)/, "must start with salt://, since other sources are not supported"),
);
const variables = anyValue
  .transform((given) => (isTruthy(given) ? given : new Dict()))
  .pipe(dict)
  .optional();
const keys = oneOrMany(text).optional();

export const contentArguments = z.object({
  source: z
    .union([treeUrl, oneOrMany(treeUrl)], "must be one or more salt:// paths, since other sources are not supported")
    .optional()
    .describe("A salt:// path, or a list of which the first that exists is used."),
  template: z.literal(["jinja", ""], 'must be "jinja"').optional().describe("Render the contents with jinja."),
  context: variables.describe("Variables for the template."),
  defaults: variables.describe("Variables for the template, which context overrides."),
  contents: anyValue.default(null).describe("The contents, as text or a list of lines."),
  contents_pillar: keys.describe("The pillar key or keys that hold the contents."),
  contents_grains: keys.describe("The grain or grains that hold the contents."),
  contents_delimiter: text.default(":").describe("What separates the parts of those keys."),
  contents_newline: truthy.default(true).describe("End the contents with a newline."),
  allow_empty: truthy.default(true).describe("Accept empty contents."),
});
type Arguments = z.output<typeof contentArguments> & { name: string };

/** What a file should hold. */
export interface Content {
  sha256: string;
  /** The mode of the source file, if there is one. */
  sourceMode?: string;
  /** At least as much as a diff is made of. */
  head(): Promise<Buffer>;
  body(): RunOptions["stdin"];
}

/** Salt's comment on contents that cannot be had. */
export interface NoContent {
  problem: string;
}

export const hasSource = ({ source }: Arguments): boolean => Boolean(source?.length);

export function inlineSourcesOf({ contents, contents_pillar: pillar, contents_grains: grains }: Arguments): number {
  return [contents ?? undefined, pillar, grains].filter((given) => given !== undefined).length;
}

/** `stateVariables` are those that Salt shows to a template from a source, such as `name` and `user`. */
export async function contentOf(args: Arguments, turn: Turn, stateVariables: Dict): Promise<Content | NoContent> {
  const given = deepCopy(new Dict([...(args.defaults ?? []), ...(args.context ?? [])]));
  if (!hasSource(args)) return inlineContent(args, turn, given);

  const source = findSource(args.source ?? [], turn);
  if ("problem" in source) return source;
  const sourceMode = (source.file.mode & 0o7777).toString(8).padStart(4, "0");
  if (!args.template) return { ...streamed(source.file), sourceMode };
  const all = new Dict([...turn.extras, ...stateVariables, ["source", source.url], ...given]);
  return { ...held(await renderTemplate(await turn.context.renderInputs(), source, all)), sourceMode };
}

interface Source {
  url: string;
  environment: string;
  path: string;
  file: TreeFile;
}

function findSource(written: string | string[], turn: Turn): Source | NoContent {
  for (const url of [written].flat()) {
    const [location = "", environment = turn.environment] = url.slice("salt://".length).split("?saltenv=");
    const path = normalize(location).replace(/^\//, "");
    const file = turn.context.session.revision.states.file(environment, path);
    if (file) return { url, environment, path, file };
  }
  if (Array.isArray(written)) return { problem: "Unable to manage file: none of the specified sources were found" };
  return { problem: `Source file ${written} not found in saltenv '${turn.environment}'` };
}

async function inlineContent(args: Arguments, turn: Turn, given: Dict): Promise<Content | NoContent> {
  const found = await inlineValue(args, turn);
  if ("problem" in found) return found;
  const { value, origin } = found;
  if (!args.allow_empty && !isTruthy(value)) {
    const advice = "Set allow_empty to True to allow the managed file to be empty.";
    return { problem: `${origin} value would result in empty contents. ${advice}` };
  }
  if (value instanceof Uint8Array && !isUtf8(value)) {
    return args.template ? { problem: `${origin} is binary data, so it cannot be a template.` } : held(value);
  }
  const parts =
    value instanceof Uint8Array
      ? [Buffer.from(value).toString()]
      : value instanceof Tuple
        ? value.items
        : [value].flat();
  if (parts.length === 0) return { problem: `${origin} is an empty list. For an empty file, write ''.` };
  const lines = parts.map((part) => withPlainLineEnds(str(part))).join("");
  const body = args.contents_newline ? lines : lines.replace(/(?<!\n)\n+$/, "");
  if (!args.template) return held(body);
  const from = { environment: turn.environment, text: body, origin: `${origin} of ${args.name}` };
  return held(await renderTemplate(await turn.context.renderInputs(), from, given));
}

async function inlineValue(args: Arguments, { context }: Turn): Promise<{ value: Value; origin: string } | NoContent> {
  const { contents_pillar: pillarKeys, contents_grains: grainKeys } = args;
  const names = pillarKeys ?? grainKeys;
  if (!names) return { value: args.contents, origin: "'contents'" };
  const data = await (pillarKeys ? context.pillar() : context.grains());
  const values: Value[] = [];
  for (const name of names) {
    const value = traverse(data, name, args.contents_delimiter);
    if (value === undefined) return { problem: `${pillarKeys ? "Pillar" : "Grain"} ${name} does not exist` };
    // Salt would leave the file's contents unmanaged and say nothing.
    if (value === null) return { problem: `${pillarKeys ? "Pillar" : "Grain"} ${name} is None` };
    values.push(value);
  }
  const origin = `${pillarKeys ? "contents_pillar" : "contents_grains"} ${names.join(", ")}`;
  return { value: values.length === 1 ? (values[0] ?? null) : values.map(str).join("\n"), origin };
}

/** Salt ends every line with a newline, whichever of Python's line ends it had, if any. */
function withPlainLineEnds(part: string): string {
  const plain = part.replace(/\r\n|[\r\v\f\x1c-\x1e\x85\u2028\u2029]/g, "\n");
  return plain === "" || plain.endsWith("\n") ? plain : `${plain}\n`;
}

function held(content: string | Uint8Array): Content {
  const bytes = Buffer.from(content);
  return { sha256: createHash("sha256").update(bytes).digest("hex"), head: async () => bytes, body: () => bytes };
}

function streamed(file: TreeFile): Content {
  return {
    sha256: file.sha256,
    body: () => ({ size: file.size, chunks: { [Symbol.asyncIterator]: () => file.stream()[Symbol.asyncIterator]() } }),
    async head() {
      const chunks: Uint8Array[] = [];
      let size = 0;
      for await (const chunk of file.stream()) {
        chunks.push(chunk);
        size += chunk.length;
        if (size > MAX_DIFF_BYTES) break;
      }
      return Buffer.concat(chunks);
    },
  };
}
