import { integer, oneOrMany, text, truthy, z } from "../api.ts";
import { commandOptions } from "../cmd/options.ts";

export const word = text.pipe(z.string().regex(/^[^-]/, "must not be empty or start with a dash"));
export const absolutePath = text.pipe(z.string().startsWith("/", "must be an absolute path"));
const alwaysTrue = z.literal(true, "must be True, since False is not supported").optional();
const refPattern = text.pipe(z.string().regex(/^[^:\s]+$/, "must be a name, which may hold one *")).default("*");

/** How git is run. */
export const runnerArguments = z.object({
  user: text.nullish().describe("The user to run git as."),
  runas: text.nullish().describe("The user to run git as, if user is not given."),
  output_encoding: commandOptions.shape.output_encoding,
});
export type Runner = z.output<typeof runnerArguments>;

/** How the remote is reached. */
export const accessArguments = z.object({
  name: word.describe("The repository's URL."),
  ...runnerArguments.shape,
  identity: oneOrMany(text.pipe(z.string().startsWith("/", "must be an absolute path on the host")))
    .default([])
    .describe("Private keys on the host."),
  https_user: text.optional().describe("The user for https."),
  https_pass: text.optional().describe("Its password. It is neither stored in the checkout nor put on a command line."),
});
export type Access = z.output<typeof accessArguments>;

export const checkoutArguments = accessArguments.extend({
  target: absolutePath.describe("The directory of the checkout."),
  rev: word.default("HEAD").describe("A branch, a tag or a commit. The remote's HEAD when omitted."),
  remote: word.default("origin").describe("The name of the remote."),
  submodules: truthy.default(false).describe("Update submodules too."),
});
export type Checkable = z.output<typeof checkoutArguments>;

export const forceClone = truthy.default(false).describe("Empty a target that is not a repository.");

export const latestArguments = checkoutArguments.extend({
  branch: word.optional().describe("The local branch. The one that is checked out when omitted."),
  depth: integer.optional().describe("Fetch only this many commits."),
  force_clone: forceClone,
  force_fetch: truthy.default(false).describe("Accept remote branches whose history was rewritten."),
  force_checkout: truthy.default(false).describe("Discard uncommitted changes to switch branches."),
  force_reset: z
    .union([z.boolean(), z.literal("remote-changes")], "must be True, False or remote-changes")
    .default(false)
    .describe("Discard local commits and changes: always, or only on remote-changes."),
  bare: truthy.default(false).describe("Keep a repository with no checkout. Updates go to refs/remotes."),
  mirror: truthy.default(false).describe("Keep a bare repository whose refs are the remote's."),
  refspec_branch: refPattern.describe("The branches that an update fetches."),
  refspec_tag: refPattern.describe("The tags that an update fetches."),
  update_head: truthy.default(true).describe("Move HEAD. Without it, a checkout that is there is only fetched."),
  fetch_tags: alwaysTrue.describe("Accepted. Tags are always fetched."),
  sync_tags: truthy.optional().describe("Accepted. Local tags are never deleted."),
});
export type Arguments = z.output<typeof latestArguments>;
