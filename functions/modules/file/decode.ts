import { createHash } from "node:crypto";
import { isAbsolute } from "node:path/posix";
import { traverse } from "../../language/match/traverse.ts";
import { changing, defineState, Dict, fail, named, refusal, str, text, unchanged, z } from "../api.ts";
import { hashFact, hashType } from "../shared/file/content-facts.ts";
import { held } from "../shared/file/content.ts";
import { destinationOf } from "../shared/file/edit.ts";
import { locate } from "../shared/file/facts.ts";
import { writeFailure, writeFile } from "../shared/file/write.ts";

export const decoded = defineState("file.decode", {
  runsNoCommand: true,
  needsNoFreshStart: true,
  secretChanges: true,
  summary: "Keeps a file whose contents are given in base64.",
  args: z.object({
    name: text.describe("The file to manage."),
    encoded_data: text.optional().describe("The encoded contents."),
    contents_pillar: text.optional().describe("The pillar key that holds them."),
    encoding_type: z.literal("base64", "must be base64").optional().describe("Only base64."),
    checksum: hashType.default("md5").describe("The type of the hashes that are reported."),
  }),
  async probe({ name, encoded_data: data, contents_pillar: key, checksum }, host) {
    if (Boolean(data) === Boolean(key)) fail("Give exactly one of 'encoded_data' and 'contents_pillar'.");
    const found = await locate(name, host);
    const old = await host.read(hashFact(found.path, checksum));
    const { context } = await host.turn();
    const written = key ? (traverse(await context.pillar(), key, ":") ?? fail(`Pillar ${key} does not exist`)) : data!;
    const encoded = str(written).replace(/\s/g, "");
    if (!/^[\dA-Za-z+/]*={0,2}$/.test(encoded) || encoded.length % 4 !== 0)
      fail(`${key ? `Pillar ${key}` : "encoded_data"} is not valid base64.`);
    return { ...found, old, bytes: Buffer.from(encoded, "base64") };
  },
  plan({ checksum }, found) {
    const { path, old = null, bytes } = found;
    if (!isAbsolute(path)) return refusal(`Specified file ${path} is not an absolute path`);
    const digest = createHash(checksum).update(bytes).digest("hex");
    if (digest === old) return named(path, unchanged("File is in the correct state."));
    const changes = Dict.of({ old, new: digest });
    const plan = changing({
      action: writeFile({ path: destinationOf(found), content: held(bytes) }),
      preview: { comment: "File is set to be updated.", changes: old === null ? undefined : changes },
      success: { comment: "File was updated.", changes },
      failure: writeFailure,
    });
    return named(path, plan);
  },
});
