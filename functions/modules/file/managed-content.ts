import type { TemplateEngine } from "../../language/sls/inputs.ts";
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { traverse } from "../../language/match/traverse.ts";
import { variablesFrom } from "../../language/sls/render.ts";
import { deepCopy } from "../../language/values/copy.ts";
import { whenLoaded } from "../../language/values/lazy-dict.ts";
import {
  anyValue,
  Dict,
  dict,
  fail,
  isTruthy,
  oneOrMany,
  str,
  templateEngine,
  text,
  truthy,
  Tuple,
  type Value,
  z,
} from "../api.ts";
import { requestValuesOf } from "../loader/request-values.ts";
import { type Hash, identityFact } from "../shared/file/content-facts.ts";
import { type Content, copied, held, measured, signed, streamed } from "../shared/file/content.ts";
import { withoutCredentials } from "../shared/file/download.ts";
import { expandHome } from "../shared/file/facts.ts";
import { signedText } from "../shared/file/signature.ts";
import { expectedHash, hashArguments, hashMismatch, originArguments } from "../shared/file/source-hash.ts";
import {
  findSource,
  readSource,
  renderSource,
  renderSourceText,
  type Source,
  type SourceReader,
  sources,
} from "../shared/file/source.ts";

const variables = anyValue
  .transform((given) => (isTruthy(given) ? given : new Dict()))
  .pipe(dict)
  .optional();
const keys = oneOrMany(text).optional();

export const templateArguments = z.object({
  template: templateEngine.optional().describe("Render the contents with jinja or py."),
  context: variables.describe("Variables for the template."),
  defaults: variables.describe("Variables for the template, which context overrides."),
});

export const contentArguments = z.object({
  source: sources
    .optional()
    .describe(
      "A salt://, http(s):// or file:// URL or a path on the host, or a list of which the first that exists is used.",
    ),
  ...hashArguments.shape,
  ...originArguments.shape,
  keep_source: truthy.optional().describe("Accepted. No copy of the source is kept."),
  ...templateArguments.shape,
  contents: anyValue.default(null).describe("The contents, as text or a list of lines."),
  contents_pillar: keys.describe("The pillar key or keys that hold the contents."),
  contents_grains: keys.describe("The grain or grains that hold the contents."),
  contents_delimiter: text.default(":").describe("What separates the parts of those keys."),
  contents_newline: truthy.default(true).describe("End the contents with a newline."),
  allow_empty: truthy.default(true).describe("Accept empty contents."),
  encoding: text
    .pipe(z.string().regex(/^(utf-?8|)$/i, "must be utf-8, since other encodings are not supported"))
    .optional()
    .describe("Only utf-8."),
  encoding_errors: text.optional().describe("Accepted. UTF-8 can encode any text."),
});
type Arguments = z.output<typeof contentArguments> & { name: string };

export const hasSource = ({ source }: Arguments): boolean => Boolean(source?.candidates.length);

export function inlineSourcesOf({ contents, contents_pillar: pillar, contents_grains: grains }: Arguments): number {
  return [contents ?? undefined, pillar, grains].filter((given) => given !== undefined).length;
}

/** Merges `defaults` and `context` into a deep copy, because a template may change what it is given. */
export function variablesOf({ template, defaults, context }: z.output<typeof templateArguments>): Dict {
  return variablesFrom(deepCopy(new Dict([...(defaults ?? []), ...(context ?? [])])), template);
}

/**
 * Works out what a file should hold. `stateVariables` are those that Salt shows to a template from a source, such as
 * `name` and `user`. `isCompared` says that a file is there already.
 */
export async function contentOf(
  args: Arguments,
  reader: SourceReader,
  stateVariables: Dict,
  isCompared: boolean,
): Promise<Content> {
  if (!args.source || !hasSource(args))
    return args.signature ? fail("signature needs a source.") : inlineContent(args, reader);
  const source = await findSource(args.source, reader);
  const hash = await expectedHash(source, args, reader);
  if (args.template) {
    if (source.kind === "host" && isCompared) await refuseIfSame(source.path, args.name, reader);
    const given = new Dict([...stateVariables, ["source", source.url], ...variablesOf(args)]);
    if (!args.signature) return rendered(source, given, reader, args.template, hash);
    const template = await signedText(await verifiedText(source, hash, reader), args.signature, args, reader);
    const body = await renderSourceText(template, withoutCredentials(source.url), given, reader, args.template);
    return { ...held(body), sourceMode: (await copied(source, undefined, reader)).sourceMode };
  }
  const content = await signed(await copied(source, hash, reader), args, reader);
  if (args.use_etag && !hash) return (await import("./etag.ts")).measuredByTag(content, source, reader);
  return isCompared ? measured(content, source, reader) : content;
}

/** Fails if a template is its own destination. It would be replaced by what it renders to, and so be lost. */
async function refuseIfSame(source: string, name: string, { host }: SourceReader): Promise<void> {
  const paths = [source, await expandHome(name, host)];
  const [one, other] = await Promise.all(paths.map((path) => host.read(identityFact(path))));
  if (one === other) fail("Source file cannot be the same as destination");
}

/** Renders a source as a template. One from outside the tree is checked against its hash before it runs. */
export async function rendered(
  source: Source,
  given: Dict,
  reader: SourceReader,
  engine: TemplateEngine,
  hash?: Hash,
): Promise<Content> {
  if (source.kind === "tree") {
    return { ...held(await renderSource(source, given, reader, engine)), sourceMode: streamed(source.file).sourceMode };
  }
  const body = await renderSourceText(
    await verifiedText(source, hash, reader),
    withoutCredentials(source.url),
    given,
    reader,
    engine,
  );
  return { ...held(body), sourceMode: source.kind === "host" ? source.mode : undefined };
}

export async function verifiedText(source: Source, hash: Hash | undefined, reader: SourceReader): Promise<string> {
  const content = await readSource(source, reader);
  if (!hash) return content;
  const actual = createHash(hash.type).update(content).digest("hex");
  return actual === hash.digest ? content : fail(hashMismatch(hash, withoutCredentials(source.url), actual));
}

async function inlineContent(args: Arguments, reader: SourceReader): Promise<Content> {
  const { value, origin, originals = value } = await inlineValue(args, reader);
  if (!args.allow_empty && !isTruthy(value)) {
    fail(
      `${origin} value would result in empty contents. Set allow_empty to True to allow the managed file to be empty.`,
    );
  }
  if (value instanceof Uint8Array && !isUtf8(value)) {
    return args.template ? fail(`${origin} is binary data, so it cannot be a template.`) : held(value);
  }
  const parts =
    value instanceof Uint8Array
      ? [Buffer.from(value).toString()]
      : value instanceof Tuple
        ? value.items
        : [value].flat();
  if (parts.length === 0) fail(`${origin} is an empty list. For an empty file, write ''.`);
  const lines = parts.map((part) => withPlainLineEnds(str(part))).join("");
  const body = args.contents_newline ? lines : lines.replace(/(?<!\n)\n+$/, "");
  if (!args.template) return held(body);
  requestValuesOf(reader.context.session).noteCopy(body, originals);
  return held(await renderSourceText(body, `${origin} of ${args.name}`, variablesOf(args), reader, args.template));
}

async function inlineValue(
  args: Arguments,
  { context }: SourceReader,
): Promise<{ value: Value; origin: string; originals?: Value }> {
  const { contents_pillar: pillarKeys, contents_grains: grainKeys } = args;
  const names = pillarKeys ?? grainKeys;
  if (!names) return { value: args.contents, origin: "'contents'" };
  const data = await (pillarKeys ? context.pillar() : context.grains());
  const found = await whenLoaded(() => names.map((name) => traverse(data, name, args.contents_delimiter)));
  const values = names.map((name, index) => {
    const value = found[index];
    // None is an error here. Salt would leave the file's contents unmanaged and say nothing.
    return value ?? fail(`${pillarKeys ? "Pillar" : "Grain"} ${name} ${value === null ? "is None" : "does not exist"}`);
  });
  const origin = `${pillarKeys ? "contents_pillar" : "contents_grains"} ${names.join(", ")}`;
  return { value: values.length === 1 ? (values[0] ?? null) : values.map(str).join("\n"), origin, originals: values };
}

/** Ends every line with a newline, as Salt does, whichever of Python's line ends it had, if any. */
function withPlainLineEnds(part: string): string {
  const plain = part.replace(/\r\n|[\r\v\f\x1c-\x1e\x85\u2028\u2029]/g, "\n");
  return plain === "" || plain.endsWith("\n") ? plain : `${plain}\n`;
}
