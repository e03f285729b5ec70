import { changing, defineState, Dict, fail, reasonOf, text, truthy, unchanged, z } from "../api.ts";
import { rendered, templateArguments, variablesOf, verifiedText } from "../file/managed-content.ts";
import { describeReplacement } from "../shared/file/diff.ts";
import { decode, encode } from "../shared/file/edit.ts";
import { expectedHash, hashArguments } from "../shared/file/source-hash.ts";
import { findSource, sources } from "../shared/file/source.ts";
import { crontabFact, install } from "./crontab.ts";

const textOf = (lines: readonly string[]): Buffer => encode(`${lines.join("\n")}\n`);

export const file = defineState("cron.file", {
  summary: "Makes a file a user's whole crontab.",
  args: z.object({
    name: sources.describe("The file: a salt://, http(s):// or file:// URL."),
    ...hashArguments.shape,
    user: text.default("root").describe("Whose crontab it is."),
    ...templateArguments.shape,
    replace: truthy.default(true).describe("Replace a crontab that has anything in it."),
  }),
  unsupported: ["backup"],
  takesAnything: "template",
  async probe(given, host) {
    const { lines: old } = await host.read(crontabFact(given.user));
    if (!given.replace && old.length > 0) return { old };
    const { context, environment, extras } = await host.turn();
    const reader = { context, environment, host };
    const source = await findSource(given.name, reader);
    const hash = await expectedHash(source, { ...given, name: source.url }, reader);
    const variables = new Dict([...extras, ["source", source.url], ["user", given.user], ...variablesOf(given)]);
    const content = given.template
      ? decode(await (await rendered(source, variables, reader, given.template, hash)).head())
      : await verifiedText(source, hash, reader);
    if (content.includes("\0")) fail(`${source.url} is not text.`);
    // cron would take a carriage return for part of the command, and a byte order mark for part of the first field.
    const lines = content.replace(/^\ufeff/, "").split(/\r?\n/);
    return { old, lines: lines.at(-1) === "" ? lines.slice(0, -1) : lines };
  },
  plan({ user }, { old, lines }) {
    if (!lines) return unchanged(`User ${user} already has a crontab. No changes made`);
    if (textOf(old).equals(textOf(lines))) return unchanged(`Crontab for user ${user} is in the correct state`);
    const changes = Dict.of({ diff: describeReplacement(textOf(old), textOf(lines)) });
    return changing({
      action: install(user, lines),
      preview: { comment: `Crontab for user ${user} is set to be updated`, changes },
      success: { comment: `Crontab for user ${user} was updated`, changes },
      failure: (reply) => ({ comment: `Unable to update user ${user} crontab. Error: ${reasonOf(reply)}` }),
    });
  },
});
