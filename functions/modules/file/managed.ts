/**
 * The `file` module. Most states have a file of their own name, and this one is `file.managed`. `move.ts` and
 * `presence.ts` hold several states, and the execution functions are in `find.ts` and `*-functions.ts`. A file such as
 * `managed-plan.ts` or `line-edits.ts` is part of the state that it is named after. Several states share
 * `permissions.ts` and `recursion.ts` (owners and modes), `removal.ts` and `clean.ts`. Reading, editing and writing a
 * single file are in `../shared/file/`.
 */
import { deepCopy } from "../../language/values/copy.ts";
import { defineState, Dict, fail, named, type Prober, refusedAtApply, text, truthy, z } from "../api.ts";
import { hashFact, parseHash } from "../shared/file/content-facts.ts";
import { recorded } from "../shared/file/content.ts";
import { destinationOf } from "../shared/file/edit.ts";
import { expandHome } from "../shared/file/facts.ts";
import { accumulatorsOf } from "./accumulators.ts";
import { contentArguments, contentOf, hasSource, inlineSourcesOf } from "./managed-content.ts";
import { compare, fileArguments, labelArguments, modeOrKeep, probeFile } from "./managed-file.ts";
import { type ManagedFile, obstacleTo, planFile } from "./managed-plan.ts";
import { missingAccounts } from "./permissions.ts";

const args = z.object({
  name: text.describe("The file to manage."),
  ...contentArguments.shape,
  ...fileArguments.shape,
  mode: modeOrKeep
    .optional()
    .describe('Permissions, such as 0644, or "keep" for those of the source. Left alone when omitted.'),
  ...labelArguments.shape,
  replace: truthy.default(true).describe("Correct the contents of a file that exists."),
  runas: text.optional().describe("The user that onlyif and unless run as."),
});
type Arguments = z.output<typeof args>;

export const managed = defineState("file.managed", {
  plansAhead: true,
  runsNoCommand: true,
  needsNoFreshStart: true,
  summary: "Keeps a file in place, with its contents, owner and mode.",
  args: args.refine(({ runas, check_cmd: check }) => !runas || !check, {
    path: ["runas"],
    error: "is not supported together with check_cmd",
  }),

  takesAnything: "template",
  async probe(given, host) {
    const found = await probe(given, host);
    const isKeptLink = found.at.link && !given.follow_symlinks && !found.content;
    if ((given.attrs === undefined && !given.selinux) || isKeptLink) return { found };
    const path = given.follow_symlinks ? destinationOf(found) : found.path;
    return { found, withLabels: await (await import("./labels.ts")).labelling(path, given, host) };
  },
  plan(given, { found, withLabels }) {
    const plan = planFile(given, found);
    const whole = recorded(withLabels?.(plan) ?? plan, found.content);
    return named(found.path, refusedAtApply(missingAccounts(found.owner), whole));
  },
});

async function probe(given: Arguments, host: Prober): Promise<ManagedFile> {
  const path = await expandHome(given.name, host);
  const hasContent = hasSource(given) || inlineSourcesOf(given) > 0;
  const likelyHash = hashFact(path, parseHash(given.source_hash ?? "")?.type ?? "sha256");
  const [found] = await Promise.all([
    probeFile(path, given, host),
    hasContent && given.replace && host.read(likelyHash),
  ]);
  checkConflicts(given);
  const isThere = found.at.kind === "file";
  if (!hasContent || obstacleTo(given, found) || (isThere && !given.replace)) return found;

  const turn = await host.turn();
  const { context, environment, extras } = turn;
  const { user = null, group = null, mode = null, attrs = null } = given;
  const variables = new Dict([...extras, ...Dict.of({ name: path, user, group, mode, attrs })]);
  const accumulators = accumulatorsOf(given.name, turn);
  if (accumulators)
    variables.set("accumulator", new Dict(Array.from(accumulators, ([name, { items }]) => [name, deepCopy(items)])));
  const content = await contentOf(
    given,
    { context, environment, host, verifySsl: given.verify_ssl },
    variables,
    isThere,
  );
  return compare(found, content, given, host);
}

function checkConflicts(given: Arguments): void {
  const inline = inlineSourcesOf(given);
  const withInline = "cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'";
  if (inline > 0 && hasSource(given)) fail(`'source' ${withInline}`);
  if (inline > 0 && given.mode === "keep") fail(`Mode preservation ${withInline}`);
  if (inline > 1) fail("Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted");
}
