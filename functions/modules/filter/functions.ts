/** The functions that do the work of Jinja filters such as `is_text_file`, which must look at the host. */
import { isUtf8 } from "node:buffer";
import { askHost, type CallContext, defineFunction, fail, partsOf, READS, runNow, sh, text, z } from "../api.ts";
import { hashFact, hashType } from "../shared/file/content-facts.ts";
import { kindOf } from "../shared/file/diff.ts";
import { userFact } from "../shared/file/facts.ts";

const onePath = z.object({ path: text });

/** Reads as much of a regular file as Salt judges it by. */
async function startOf(path: string, bytes: number, context: CallContext): Promise<Buffer | undefined> {
  const read = sh`if [ -f ${path} ] && [ -r ${path} ]; then printf y; head -c ${String(bytes)} -- ${path} | base64; fi`;
  const output = await runNow(read, context);
  return output ? Buffer.from(output.slice(1), "base64") : undefined;
}

export const filterFunctions = [
  defineFunction("filter.is_text_file", {
    ...READS,
    summary: "Whether a file holds text. This is the filter is_text_file.",
    args: onePath,
    async run({ path }, context) {
      const start = await startOf(path, 512, context);
      return start !== undefined && kindOf(start) === "text";
    },
  }),
  defineFunction("filter.is_bin_file", {
    ...READS,
    summary: "Whether a file holds something other than text. This is the filter is_bin_file.",
    args: onePath,
    async run({ path }, context) {
      const start = await startOf(path, 2048, context);
      if (!start) return false;
      // The last character may have been cut in two.
      const isText = [0, 1, 2, 3].some(
        (cut) => (cut === 0 || start.length === 2048) && isUtf8(start.subarray(0, start.length - cut)),
      );
      return !isText || start.includes(0);
    },
  }),
  defineFunction("filter.is_empty", {
    ...READS,
    summary: "Whether a file is there and empty. This is the filter is_empty.",
    args: onePath,
    run: async ({ path }, context) =>
      (await runNow(sh`[ ! -e ${path} ] || [ -s ${path} ] || printf y`, context)) === "y",
  }),
  defineFunction("filter.list_files", {
    ...READS,
    summary: "A directory and all that is in it. This is the filter list_files.",
    args: z.object({ directory: text.pipe(z.string().regex(/^\//, "must be an absolute path")) }),
    async run({ directory }, context) {
      const found = await runNow(sh`[ ! -d ${directory} ] || find -L ${directory} -mindepth 1 -print0`, context);
      return [directory, ...partsOf(Buffer.from(found)).toSorted()];
    },
  }),
  defineFunction("filter.file_hashsum", {
    ...READS,
    summary: "The hash of a file. This is the filter file_hashsum.",
    args: onePath.extend({ form: hashType.default("sha256") }),
    run: async ({ path, form }, context) =>
      (await askHost(context, hashFact(path, form))) ?? fail(`${path} is not a file.`),
  }),
  defineFunction("filter.get_uid", {
    ...READS,
    summary: "The number of a user, or None. This is the filter get_uid.",
    args: z.object({ user: text.nullable().describe("None stands for the login.") }),
    async run({ user }, context) {
      if (user === null) return BigInt((await runNow(sh`id -u`, context)).trim());
      const [name, , uid] = (await askHost(context, userFact(user))) ?? [];
      return name === user ? BigInt(uid!) : null;
    },
  }),
];
