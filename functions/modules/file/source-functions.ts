import { anyValue, defineFunction, Dict, fail, READS, text, Tuple, z } from "../api.ts";
import { folderAt, readerFor } from "../cp/reader.ts";
import { saltenv } from "../cp/tree-functions.ts";
import { signatureArguments } from "../shared/file/signature.ts";
import { hashArguments, statedHash } from "../shared/file/source-hash.ts";
import { lookFor, sources } from "../shared/file/source.ts";

export const sourceFunctions = [
  defineFunction("file.source_list", {
    ...READS,
    summary: "Gives the first source of a list that exists, and its hash. A single source is given back unchecked.",
    args: z.object({
      source: sources.describe("A source, or a list of them."),
      source_hash: anyValue.describe("The hash of those that have none of their own."),
      saltenv,
    }),
    async run({ source, source_hash: hash, ...given }, context) {
      const reader = readerFor(given.saltenv, context);
      for (const candidate of source.candidates) {
        const { url } = candidate;
        const isFolder = (): boolean => url.startsWith("salt://") && folderAt(url, reader).files.size > 0;
        if (!source.isList || (await lookFor(candidate, reader, false)) || isFolder())
          return new Tuple([url, candidate.hash ?? hash]);
      }
      return fail("none of the specified sources were found");
    },
  }),
  defineFunction("file.get_source_sum", {
    ...READS,
    summary: "Gives the hash, and its type, that a source_hash stands for.",
    args: z.object({
      file_name: text.default("").describe("The file's name, to look for in a list of hashes."),
      source: text.default("").describe("Its source, whose name is looked for next."),
      source_hash: text.describe("A hash, or the source of a file that lists hashes."),
      source_hash_name: text.nullish().describe("The name to look for first."),
      saltenv,
      verify_ssl: hashArguments.shape.verify_ssl,
      ...signatureArguments.omit({ signature: true }).shape,
    }),
    async run(given, context) {
      const reader = readerFor(given.saltenv, context, given.verify_ssl);
      const lookup = { ...given, name: given.file_name, source_hash_name: given.source_hash_name ?? undefined };
      const { type, digest } = await statedHash(given.source_hash, given.source, lookup, reader);
      return Dict.of({ hash_type: type, hsum: digest });
    },
  }),
];
