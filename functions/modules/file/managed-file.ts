import { isAbsolute } from "node:path/posix";
import { textOption } from "../../language/sls/options.ts";
import { dict, type FactReader, octalMode, pathFact, type Prober, text, truthy, z } from "../api.ts";
import { type Content, hasContent } from "../shared/file/content.ts";
import { describeReplacement } from "../shared/file/diff.ts";
import { creatorFact, headFact, parentFact } from "../shared/file/facts.ts";
import type { ManagedFile } from "./managed-plan.ts";
import { ownerArguments, probeOwner } from "./permissions.ts";

export const modeOrKeep = z.union(
  [z.string().toLowerCase().pipe(z.literal("keep")), octalMode],
  'must be octal digits, such as 0644, or "keep"',
);

const keepsBackups = (mode: unknown): boolean => mode === "minion" || mode === "both";

/** The arguments that the states that write whole files have in common. */
export const fileArguments = z.object({
  ...ownerArguments,
  makedirs: truthy.default(false).describe("Create missing parents, with the same owner."),
  dir_mode: octalMode.optional().describe("The mode of those parents. It follows from mode when omitted."),
  create: truthy.default(true).describe("Create the file if it is missing."),
  show_changes: truthy.default(true).describe("Report a diff."),
  show_diff: truthy.default(true).describe("An older name for show_changes."),
  follow_symlinks: truthy.default(true).describe("If the name is a symlink, manage what it points to."),
  backup: z
    .union([text, z.boolean()], "must be text")
    .transform((given) => (given ? keepsBackups(given) : undefined))
    .optional()
    .describe(
      'With "minion", keep the replaced file under /var/cache/salt/minion/file_backup. As in Salt, other words keep none. By default, the setting backup_mode decides.',
    ),
  check_cmd: text.optional().describe("A command that must accept the new file, whose path it is given."),
  tmp_dir: text
    .refine((given) => given === "" || isAbsolute(given), "must be an absolute path")
    .optional()
    .describe("The directory in which check_cmd is given that file."),
  tmp_ext: text.default("").describe("The extension of the file that check_cmd is given."),
});
type Arguments = z.output<typeof fileArguments>;

/** The letters of `chattr` that Salt manages. Others, which a file system sets for itself, are left alone. */
export const FLAG_LETTERS = "aAcCdDeijPsStTu";

export const labelArguments = z.object({
  attrs: z
    .string()
    .regex(new RegExp(`^[${FLAG_LETTERS}]*$`), `must be letters among ${FLAG_LETTERS}`)
    .optional()
    .describe("All the chattr flags that the file should have, such as i. Left alone when omitted."),
  selinux: dict
    .transform((given): unknown => Object.fromEntries([...given].filter(([, value]) => value !== null)))
    .pipe(z.strictObject({ seuser: text, serole: text, setype: text, serange: text }).partial())
    .transform((given) => (Object.keys(given).length > 0 ? given : undefined))
    .optional()
    .describe("Any of seuser, serole, setype and serange, for the file and for a rule of the policy."),
});
export type Labels = z.output<typeof labelArguments>;

/** Reads what is at a path, its parent and the wanted owner. It does not return until it is the state's turn. */
export async function probeFile(path: string, given: Arguments, host: Prober): Promise<ManagedFile> {
  const [at, parent, owner, creator] = await Promise.all([
    host.read(pathFact(path)),
    host.read(parentFact(path, given.makedirs)),
    probeOwner(given, host),
    host.read(creatorFact()),
  ]);
  const { umask = creator.umask, context } = await host.turn();
  const usuallyBacksUp = keepsBackups(textOption(context.session.revision.options, "backup_mode"));
  return { path, at, parent, owner, creator: { ...creator, umask }, usuallyBacksUp };
}

/** Adds to `found` what the file should hold, and a diff if it holds something else. */
export async function compare(
  found: ManagedFile,
  content: Content,
  given: Arguments,
  host: FactReader,
): Promise<ManagedFile> {
  const { path, at } = found;
  if (at.kind !== "file" || (await hasContent(path, content, host))) return { ...found, content };
  if (!given.show_changes || !given.show_diff) return { ...found, content, diff: "<show_changes=False>" };
  return { ...found, content, diff: describeReplacement(await host.read(headFact(path)), await content.head()) };
}
