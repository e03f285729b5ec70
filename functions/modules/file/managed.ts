import { dirname } from "node:path/posix";
import { z } from "zod";
import { octalMode, text, truthy } from "../../engine/arguments.ts";
import { defineState, type Prober } from "../../engine/define-state.ts";
import { named, refusedAtApply } from "../../engine/plan.ts";
import { Dict } from "../../values/value.ts";
import { contentArguments, contentOf, hasSource, inlineSourcesOf } from "./content.ts";
import { describeReplacement } from "./diff.ts";
import { creatorFact, digestFact, expandHome, headFact, pathFact } from "./facts.ts";
import { type ManagedFile, obstacleTo, planFile } from "./managed-plan.ts";
import { missingAccounts, ownerArguments, probeOwner } from "./permissions.ts";

const args = z.object({
  name: text.describe("The file to manage."),
  ...contentArguments.shape,
  ...ownerArguments,
  mode: z
    .union(
      [z.string().toLowerCase().pipe(z.literal("keep")), octalMode],
      'must be octal digits, such as 0644, or "keep"',
    )
    .optional()
    .describe('Permissions, such as 0644, or "keep" for those of the source. Left alone when omitted.'),
  makedirs: truthy.default(false).describe("Create missing parents, with the same owner."),
  dir_mode: octalMode.optional().describe("The mode of those parents. It follows from mode when omitted."),
  replace: truthy.default(true).describe("Correct the contents of a file that exists."),
  create: truthy.default(true).describe("Create the file if it is missing."),
  show_changes: truthy.default(true).describe("Report a diff."),
  follow_symlinks: truthy.default(true).describe("If the name is a symlink, manage what it points to."),
  check_cmd: text.optional().describe("A command that must accept the new file, whose path it is given."),
  tmp_ext: text.default("").describe("The extension of the file that check_cmd is given."),
  runas: text.optional().describe("The user that onlyif and unless run as."),
});
type Arguments = z.output<typeof args>;

export const managed = defineState("file.managed", {
  summary: "Keeps a file in place, with its contents, owner and mode.",
  args: args.refine(({ runas, check_cmd: check }) => !runas || !check, {
    path: ["runas"],
    error: "is not supported together with check_cmd",
  }),
  unsupported: "attrs backup encoding selinux tmp_dir signature source_hash_sig signed_by_any signed_by_all".split(" "),
  probe,
  plan: (given, found) => named(found.path, refusedAtApply(missingAccounts(found.owner), planFile(given, found))),
});

async function probe(given: Arguments, host: Prober): Promise<ManagedFile> {
  const path = await expandHome(given.name, host);
  const hasContent = hasSource(given) || inlineSourcesOf(given) > 0;
  const [at, parent, owner, creator, digest] = await Promise.all([
    host.read(pathFact(path)),
    host.read(pathFact(dirname(path))),
    probeOwner(given, host),
    host.read(creatorFact()),
    hasContent && given.replace ? host.read(digestFact(path)) : undefined,
  ]);
  const turn = await host.turn();
  const found = { path, at, parent, owner, creator: { ...creator, umask: turn.umask ?? creator.umask } };
  const problem = conflictIn(given);
  if (problem) return { ...found, content: { problem } };
  if (!hasContent || obstacleTo(given, found) || (at.kind === "file" && !given.replace)) return found;

  const { user = null, group = null, mode = null } = given;
  const variables = Dict.of({ name: path, user, group, mode, attrs: null });
  const content = await contentOf(given, turn, variables);
  if ("problem" in content || at.kind !== "file" || content.sha256 === digest) return { ...found, content };
  if (!given.show_changes) return { ...found, content, diff: "<show_changes=False>" };
  return { ...found, content, diff: describeReplacement(await host.read(headFact(path)), await content.head()) };
}

function conflictIn(given: Arguments): string | undefined {
  const inline = inlineSourcesOf(given);
  const withInline = "cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'";
  if (inline > 0 && hasSource(given)) return `'source' ${withInline}`;
  if (inline > 0 && given.mode === "keep") return `Mode preservation ${withInline}`;
  if (inline > 1) return "Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted";
  return undefined;
}
