import { isUtf8 } from "node:buffer";
import { type CallContext, defineFunction, Dict, fail, text, type Value, z } from "../../api.ts";
import { catalog } from "../../loader/registry.ts";
import { lookAt } from "./files.ts";
import { askWeb } from "./http.ts";

async function textAt(asker: string, url: string, saltenv: string | null, context: CallContext): Promise<Value> {
  if (url.startsWith("salt://")) {
    const ofTree = (await catalog.functions.load(asker))!;
    const kwargs = Dict.of({ saltenv, dest: asker === "cp.get_url" ? null : undefined });
    return (await ofTree.call([url], kwargs, context)) as Value;
  }
  const path = url.replace(/^file:\/\//, "");
  const isWeb = /^https?:\/\//i.test(url);
  if (!isWeb && path.includes("://")) fail(`In pillar, ${asker} takes salt://, http(s)://, file:// or a path.`);
  const bytes = isWeb
    ? (await askWeb(asker, { url, headers: { "user-agent": "Seaspray" } }, context)).body
    : (await lookAt(asker, path, context, { reads: true })).bytes;
  if (!bytes) return false;
  return isUtf8(bytes) ? Buffer.from(bytes).toString() : bytes;
}

const saltenv = text.nullable().default(null);

export const functions = [
  defineFunction("cp.get_url", {
    summary: "The text of a source, which the machine that renders pillar fetches.",
    args: z.object({ path: text, dest: text.nullable().default(""), saltenv }),
    run(given, context) {
      if (given.dest !== null) fail("In pillar, cp.get_url cannot write a file.", "Give dest=None, to get the text.");
      return textAt("cp.get_url", given.path, given.saltenv, context);
    },
  }),
  defineFunction("cp.get_file_str", {
    summary: "The text of a source, which the machine that renders pillar fetches.",
    args: z.object({ path: text, saltenv }),
    run: (given, context) => textAt("cp.get_file_str", given.path, given.saltenv, context),
  }),
];
