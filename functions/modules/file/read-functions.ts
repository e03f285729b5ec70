import { isUtf8 } from "node:buffer";
import { isAbsolute } from "node:path/posix";
import { compilePattern } from "../../language/values/regex.ts";
import { strip } from "../../language/values/text.ts";
import {
  anyValue,
  type CallContext,
  type Command,
  defineFunction,
  Dict,
  type ExecutionFunction,
  fail,
  linesOf,
  proberOf,
  READS,
  READS_CONTENTS,
  runOrFail,
  sh,
  str,
  text,
  truthy,
  type Value,
  z,
} from "../api.ts";
import {
  hashFact,
  hashType,
  type HashType,
  linkTargetFact,
  parseHash,
  readFile,
} from "../shared/file/content-facts.ts";
import { expandHome, locate, type PathFact, realPathOf } from "../shared/file/facts.ts";
import { bytewise, patternFlags } from "./patterns.ts";
import { parseRawMode } from "./tree-fact.ts";

const pathOnly = z.object({ path: text.describe("A path on the host.") });
const followSymlinks = truthy.default(true).describe("If the path is a symlink, look at what it points to.");

function pathTest(name: string, summary: string, test: (at: PathFact) => boolean): ExecutionFunction {
  return defineFunction(name, {
    ...READS,
    summary,
    args: pathOnly,
    run: async ({ path }, context) => test((await locate(path, proberOf(context))).at),
  });
}

async function bytesAt(path: string, context: CallContext): Promise<Buffer | undefined> {
  const host = proberOf(context);
  return readFile(await expandHome(path, host), host);
}

async function hashOf(path: string, type: HashType, context: CallContext): Promise<string> {
  const host = proberOf(context);
  return (await host.read(hashFact(await expandHome(path, host), type))) ?? fail(`File not found: ${path}`);
}

/** Decodes bytes as Python reads a file in text mode, with every line end turned into a newline. */
const withPlainLineEnds = (bytes: Buffer): string => bytes.toString().replace(/\r\n?/g, "\n");

/** Sets "$@" to the paths that a glob matches, or to the glob itself if there are none. */
export const expandGlob = (glob: string): Command => sh`glob=${glob}; IFS=; set -- $glob; unset IFS`;

async function statsOf(written: string, follow: boolean, context: CallContext): Promise<Dict> {
  const { path, at } = await locate(written, proberOf(context));
  if (at.kind === "absent" && !at.link) fail(`Path not found: ${path}`);
  const flags = follow && at.kind !== "absent" ? ["-L"] : [];
  const run = sh`stat ${flags} -c '%i/%u/%g/%G/%U/%X/%Y/%Z/%s/%f' -- ${path} && { ${realPathOf(sh`${path}`)} || :; }`;
  const [fields = "", ...target] = linesOf(await runOrFail(context, { run }, `Could not look at ${path}`));
  const [inode = "", uid = "", gid = "", group, user, atime, mtime, ctime, size = "", raw = ""] = fields.split("/");
  const { kind, mode } = parseRawMode(raw);
  return Dict.of({
    inode: BigInt(inode),
    uid: BigInt(uid),
    gid: BigInt(gid),
    group: group === "UNKNOWN" ? BigInt(gid) : group,
    user: user === "UNKNOWN" ? BigInt(uid) : user,
    atime: Number(atime),
    mtime: Number(mtime),
    ctime: Number(ctime),
    size: BigInt(size),
    mode,
    type: kind,
    target: target.join("\n"),
  });
}

function statField(field: "mode" | "user" | "group"): ExecutionFunction {
  return defineFunction(`file.get_${field}`, {
    ...READS,
    summary: `Gives the ${field} of a file or a directory.`,
    args: pathOnly.extend({ follow_symlinks: followSymlinks }),
    run: async (given, context) => (await statsOf(given.path, given.follow_symlinks, context)).get(field) ?? null,
  });
}

export const readFunctions = [
  pathTest("file.file_exists", "Tells whether a regular file is at a path.", ({ kind }) => kind === "file"),
  pathTest("file.directory_exists", "Tells whether a directory is at a path.", ({ kind }) => kind === "directory"),
  pathTest("file.is_link", "Tells whether a symlink is at a path.", ({ link }) => link !== undefined),
  statField("mode"),
  statField("user"),
  statField("group"),
  defineFunction("file.stats", {
    ...READS,
    summary: "Gives a file's type, owner, mode, size and times, in whole seconds.",
    args: pathOnly.extend({
      hash_type: hashType.nullish().describe("Also give this hash of the contents."),
      follow_symlinks: followSymlinks,
    }),
    async run({ path, hash_type: type, follow_symlinks: follow }, context) {
      const stats = await statsOf(path, follow, context);
      return type ? stats.set("sum", await hashOf(path, type, context)) : stats;
    },
  }),
  defineFunction("file.readdir", {
    ...READS,
    summary: 'Lists a directory, starting with "." and "..".',
    args: pathOnly,
    async run(given, context) {
      const { path, at } = await locate(given.path, proberOf(context));
      if (!isAbsolute(path)) fail("Dir path must be absolute.");
      if (at.kind !== "directory") fail("A valid directory was not specified.");
      const run = sh`cd ${path} && find . -mindepth 1 -maxdepth 1 -print0`;
      const names = (await runOrFail(context, { run }, `Could not list ${path}`)).split("\0").slice(0, -1);
      return [".", "..", ...names.map((name) => name.slice("./".length)).toSorted()];
    },
  }),
  defineFunction("file.readlink", {
    ...READS,
    summary: "Gives the target of a symlink.",
    args: pathOnly.extend({ canonicalize: truthy.default(false).describe("Follow every symlink, to the real path.") }),
    async run(given, context) {
      const host = proberOf(context);
      const { path, at } = await locate(given.path, host);
      if (!isAbsolute(path)) fail(`Path to link must be absolute: ${path}`);
      const target = given.canonicalize ? at.link?.target : await host.read(linkTargetFact(path));
      return target ?? fail(`A valid link was not specified: ${path}`);
    },
  }),
  defineFunction("file.read", {
    ...READS_CONTENTS,
    summary: "Gives the contents of a file.",
    args: pathOnly.extend({ binary: truthy.default(false).describe("Give bytes, not text.") }),
    async run({ path, binary }, context) {
      const bytes = (await bytesAt(path, context)) ?? fail(`File not found: ${path}`);
      if (binary) return bytes;
      return isUtf8(bytes) ? bytes.toString() : fail(`${path} is not UTF-8 text.`, "Pass binary=True.");
    },
  }),
  defineFunction("file.contains", {
    ...READS,
    summary: "Tells whether a file holds some text.",
    args: pathOnly.extend({ text: anyValue.describe("The text to look for.") }),
    run: async (given, context) => (await bytesAt(given.path, context))?.includes(str(given.text).trim()) ?? false,
  }),
  defineFunction("file.contains_regex", {
    ...READS,
    summary: "Tells whether any line of a file matches a pattern.",
    args: pathOnly.extend({
      regex: text.describe("A Python regular expression."),
      lchar: text.default("").describe("Characters to drop from the start of each line first."),
    }),
    async run({ path, regex, lchar }, context) {
      const bytes = await bytesAt(path, context);
      const lines = bytes?.length ? withPlainLineEnds(bytes).split(/(?<=\n)/) : [];
      return lines.some((line) => compilePattern(regex).search(strip(line, lchar, "start")));
    },
  }),
  defineFunction("file.search", {
    ...READS,
    summary: "Tells whether a pattern matches anywhere in a file.",
    args: pathOnly.extend({
      pattern: text.describe("A Python regular expression."),
      flags: patternFlags.default({ multiline: true }).describe("Its flags. MULTILINE when omitted."),
      bufsize: anyValue.optional().describe("Accepted. The file is always read whole."),
      ignore_if_missing: truthy.default(false).describe("Give False for a file that is not there."),
      multiline: truthy.default(false).describe("Add MULTILINE to the flags."),
    }),
    async run({ path, pattern, flags, ignore_if_missing: mayBeMissing, multiline }, context) {
      const bytes = await bytesAt(path, context);
      if (!bytes) return mayBeMissing ? false : fail(`File not found: ${path}`);
      const all = { ...flags, ascii: true, multiline: multiline || flags.multiline };
      return compilePattern(bytewise(pattern), all).search(bytewise(bytes)) !== undefined;
    },
  }),
  defineFunction("file.grep", {
    ...READS_CONTENTS,
    summary: "Runs grep. Further arguments are its options, one each.",
    args: z.object({ path: text.describe("A file, or a glob."), pattern: text.describe("grep's pattern.") }),
    takesExtra: { args: true },
    async run({ path, pattern }, context, extras): Promise<Value> {
      const glob = await expandHome(path, proberOf(context));
      const grep = sh`${expandGlob(glob)}; echo $$; exec grep ${extras.args.map(str)} -e ${pattern} -- "$@"`;
      const { code, stdout, stderr, truncated } = await (await context.shell()).run(grep);
      if (truncated) fail("grep found too much to report.");
      const [pid = "", ...lines] = stdout.toString().split("\n");
      const output = { stdout: lines.join("\n").trimEnd(), stderr: stderr.toString().trimEnd() };
      return Dict.of({ pid: BigInt(pid), retcode: BigInt(code), ...output });
    },
  }),
  defineFunction("file.get_hash", {
    ...READS,
    summary: "Gives the hash of a file.",
    args: pathOnly.extend({ form: hashType.default("sha256").describe("The type of hash.") }),
    run: ({ path, form }, context) => hashOf(path, form, context),
  }),
  defineFunction("file.check_hash", {
    ...READS,
    summary: "Tells whether a file has a hash.",
    args: pathOnly.extend({ file_hash: text.describe("The hash, alone or after its type, as in sha256=...") }),
    async run({ path, file_hash: written }, context) {
      const { type, digest } = parseHash(written) ?? fail(`${written} is not a hash of a supported type and length.`);
      return (await hashOf(path, type, context)) === digest;
    },
  }),
];
