import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { messageOf } from "../../../errors/diagnostic.ts";
import { MAX_OUTPUT_BYTES } from "../../../ssh/shell.ts";
import { anyValue, type CallContext, defineFunction, fail, str, text, truthy, z } from "../../api.ts";
import { hashType } from "../../shared/file/content-facts.ts";
import { askOutside } from "../outside.ts";
import { requireThisMachine } from "../this-machine.ts";
import { findInRevision } from "./in-revision.ts";

interface Entry {
  kind: "file" | "folder" | "other" | "absent";
  bytes?: Uint8Array;
  names?: string[];
}

/** Whether a file's bytes, or a folder's names, are wanted too. */
interface Wanted {
  reads?: true;
  lists?: true;
}

/** Looks at a path of Salt's master. The revision answers for the roots, and this machine's disk for the rest. */
export async function lookAt(asker: string, path: string, context: CallContext, wanted: Wanted = {}): Promise<Entry> {
  const found = path.startsWith("~") ? undefined : findInRevision(path, context.session.revision);
  if (found?.kind === "file") return { kind: "file", bytes: wanted.reads && (await found.file.read()) };
  if (found && (found.kind === "absent" || found.names || !wanted.lists)) return found;
  const deed = `${asker} reads this machine's ${path}`;
  requireThisMachine(context, deed, "Keep the file in pillar_roots or file_roots, where no other root hides it.");
  return askOutside(
    context,
    [asker, path, wanted],
    ({ project }) =>
      onDisk(resolve(project!().folder, path.replace(/^~(?=\/|$)/, homedir())), wanted).catch((error: unknown) =>
        fail(`${asker} could not read ${path}: ${messageOf(error)}`),
      ),
    { isShared: true },
  );
}

async function onDisk(path: string, { reads, lists }: Wanted): Promise<Entry> {
  const stats = await stat(path).catch((error: NodeJS.ErrnoException) =>
    error.code === "ENOENT" || error.code === "ENOTDIR" ? undefined : Promise.reject(error),
  );
  if (!stats) return { kind: "absent" };
  if (stats.isDirectory()) return { kind: "folder", names: lists && (await readdir(path)) };
  if (!stats.isFile()) return { kind: "other" };
  if (!reads) return { kind: "file" };
  if ([path, await realpath(path)].some((spelling) => /\/\.seaspray\//i.test(spelling)))
    throw new Error("Seaspray's own keys and store are never given to pillar.");
  if (stats.size > MAX_OUTPUT_BYTES) throw new Error(`It is over ${MAX_OUTPUT_BYTES / 2 ** 20} MiB.`);
  return { kind: "file", bytes: new Uint8Array(await readFile(path)) };
}

async function bytesAt(asker: string, path: string, context: CallContext): Promise<Buffer> {
  return Buffer.from((await lookAt(asker, path, context, { reads: true })).bytes ?? fail(`File not found: ${path}`));
}

export async function readMasterText(asker: string, path: string, context: CallContext): Promise<string> {
  const bytes = await bytesAt(asker, path, context);
  return isUtf8(bytes) ? bytes.toString() : fail(`${path} is not UTF-8 text.`);
}

const summary = "Looks at a file of the machine that renders pillar.";
const args = z.object({ path: text });

export const functions = [
  ...Object.entries({ "file.file_exists": "file", "file.directory_exists": "folder" }).map(([name, kind]) =>
    defineFunction(name, {
      summary,
      args,
      run: async ({ path }, context) => (await lookAt(name, path, context)).kind === kind,
    }),
  ),
  defineFunction("file.read", {
    summary,
    args: args.extend({ binary: truthy.default(false) }),
    run: ({ path, binary }, context) => (binary ? bytesAt : readMasterText)("file.read", path, context),
  }),
  defineFunction("file.readdir", {
    summary,
    args,
    async run({ path }, context) {
      const { names } = await lookAt("file.readdir", path, context, { lists: true });
      return [".", "..", ...(names ?? fail("A valid directory was not specified.")).toSorted()];
    },
  }),
  defineFunction("file.contains", {
    summary,
    args: args.extend({ text: anyValue }),
    async run(given, context) {
      const { bytes } = await lookAt("file.contains", given.path, context, { reads: true });
      return bytes !== undefined && Buffer.from(bytes).includes(str(given.text).trim());
    },
  }),
  defineFunction("file.get_hash", {
    summary,
    args: args.extend({ form: hashType.default("sha256") }),
    run: async ({ path, form }, context) =>
      createHash(form)
        .update(await bytesAt("file.get_hash", path, context))
        .digest("hex"),
  }),
];
