import { basename, dirname, join, relative } from "node:path/posix";
import {
  ACTS_WITHOUT_COMMANDS,
  anyValue,
  defineFunction,
  Dict,
  pathFact,
  READS_CONTENTS,
  runOrFail,
  sh,
  templateEngine,
  text,
  truthy,
  z,
} from "../api.ts";
import { rendered, verifiedText } from "../file/managed-content.ts";
import { makeParents } from "../file/permissions.ts";
import { absolute } from "../file/write-functions.ts";
import { type Content, copied } from "../shared/file/content.ts";
import { destinationOf } from "../shared/file/edit.ts";
import { readSource, renderSourceText, type Source, type SourceReader } from "../shared/file/source.ts";
import { writeFile } from "../shared/file/write.ts";
import { cacheFile, sourceHash } from "./cache-functions.ts";
import { folderAt, readerFor, sourceAt, sourcePath } from "./reader.ts";
import { chosenEnvironment, saltenv } from "./tree-functions.ts";

const dest = text.describe("Where it goes, or the directory that it goes in.");
const makedirs = truthy.default(false).describe("Create missing parents.");
const transfer = {
  template: templateEngine.optional().describe("Render both paths with jinja."),
  gzip: anyValue.optional().describe("Accepted. It only tunes Salt's transfer."),
};

interface Ends {
  path: string;
  dest: string;
}

async function endsOf(
  given: Ends & { template?: z.output<typeof templateEngine> },
  reader: SourceReader,
): Promise<Ends> {
  const render = async (written: string): Promise<string> =>
    given.template ? renderSourceText(written, "a path", new Dict(), reader, given.template) : written;
  return { path: await render(given.path), dest: await render(given.dest) };
}

/** Writes a source's content to the host. Gives its path there, or False if the directory is missing. */
async function deliver(
  source: Source,
  content: Content,
  to: { dest: string; makedirs: boolean; newMode?: string },
  { context, host }: SourceReader,
): Promise<string | false> {
  const named = await absolute(to.dest, context);
  const name = basename(source.kind === "web" ? source.url.replace(/[?#].*/s, "") : source.path);
  const isFolder = named.at.kind === "directory" || to.dest.endsWith("/");
  const found = isFolder ? await absolute(join(named.path, name), context) : named;
  if (!to.makedirs && (await host.read(pathFact(dirname(found.path)))).kind !== "directory") return false;
  const write = { path: destinationOf(found), content, newMode: to.newMode, prepare: makeParents(found.path, {}) };
  await runOrFail(context, writeFile(write), `Could not write ${found.path}`);
  return found.path;
}

async function getFile(ends: Ends & { makedirs: boolean }, reader: SourceReader): Promise<string | false> {
  const source = await sourceAt(ends.path, reader);
  return source ? deliver(source, await copied(source, undefined, reader), ends, reader) : "";
}

export const copyFunctions = [
  defineFunction("cp.get_file", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Copies a file of the state tree to the host. Gives its path there, or nothing if there is no such file.",
    args: z.object({ path: text.describe("A salt:// path."), dest, saltenv, makedirs, ...transfer }),
    async run(given, context) {
      const reader = readerFor(given.saltenv, context);
      const ends = await endsOf(given, reader);
      return getFile({ ...given, ...ends, path: `salt://${ends.path.replace(/^salt:\/\//, "")}` }, reader);
    },
  }),
  defineFunction("cp.get_dir", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Copies a directory of the state tree into a directory of the host, and lists the copies.",
    args: z.object({
      path: text.describe("A salt:// directory."),
      dest: text.describe("The directory that it goes in."),
      saltenv,
      ...transfer,
    }),
    async run(given, context) {
      const reader = readerFor(given.saltenv, context);
      const ends = await endsOf(given, reader);
      const { path, files, emptyFolders } = folderAt(ends.path, reader);
      const root = (await absolute(ends.dest, context)).path;
      const placeOf = (entry: string): string => join(root, relative(dirname(`/${path}`), `/${entry}`));
      for (const [file, url] of files) await getFile({ path: url, dest: placeOf(file), makedirs: true }, reader);
      if (emptyFolders.length > 0) await runOrFail(context, { run: sh`mkdir -p -- ${emptyFolders.map(placeOf)}` });
      return [...files.keys(), ...emptyFolders].map(placeOf).toSorted();
    },
  }),
  defineFunction("cp.get_template", {
    ...ACTS_WITHOUT_COMMANDS,
    secretArgs: true,
    summary: "Renders a source and writes it to the host. Further keyword arguments are the template's variables.",
    args: z.object({
      path: sourcePath,
      dest,
      template: z.enum(["jinja", "py"], 'must be "jinja" or "py"').default("jinja").describe("jinja or py."),
      saltenv,
      makedirs,
    }),
    takesExtra: { kwargs: true },
    async run(given, context, { kwargs }) {
      const reader = readerFor(given.saltenv, context);
      const source = await sourceAt(given.path, reader);
      // As in Salt, only its owner may read the file, which may hold secrets from pillar.
      const to = { ...given, newMode: "0600" };
      return (
        (source && (await deliver(source, await rendered(source, kwargs, reader, given.template), to, reader))) || ""
      );
    },
  }),
  defineFunction("cp.get_url", {
    ...ACTS_WITHOUT_COMMANDS,
    secretReturn: true,
    summary: "Has the host fetch a source. Gives the copy's path, or False if there is no such file.",
    args: z.object({
      path: sourcePath,
      dest: text
        .nullable()
        .default("")
        .describe("Where it goes. The cache when omitted. With None, its text is given."),
      saltenv,
      makedirs,
      source_hash: sourceHash,
    }),
    async run(given, context) {
      const [reader, hash] = [readerFor(given.saltenv, context), given.source_hash ?? undefined];
      if (given.dest === "") return cacheFile(given.path, reader, hash);
      const source = await sourceAt(given.path, reader);
      if (!source) return false;
      if (given.dest === null) return verifiedText(source, hash, reader);
      return deliver(source, await copied(source, hash, reader), { ...given, dest: given.dest }, reader);
    },
  }),
  defineFunction("cp.get_file_str", {
    ...READS_CONTENTS,
    summary: "The text of a source, or False if there is no such file.",
    args: z.object({ path: sourcePath, saltenv }),
    async run(given, context) {
      const reader = { ...readerFor(null, context), environment: await chosenEnvironment(given.saltenv, context) };
      const source = await sourceAt(given.path, reader);
      return source ? readSource(source, reader) : false;
    },
  }),
];
