import { withoutUrlSecrets } from "../../errors/url-secrets.ts";
import {
  type Action,
  askWithinLimit,
  type CommandResult,
  defineState,
  Dict,
  failureAmong,
  linesOf,
  listOf,
  oneOrMany,
  pathFact,
  type Plan,
  reasonOf,
  refusedAtApply,
  type Report,
  sh,
  text,
  truthy,
  z,
} from "../api.ts";
import { scriptAsUser } from "../cmd/run-as.ts";

const args = z.object({
  name: text.describe("The destination."),
  source: text
    .refine(
      (source) => !source.startsWith("salt://"),
      "is a salt:// URL, which is not supported here: use file.recurse",
    )
    .describe("The source, as rsync on the host takes it."),
  delete: truthy.default(false).describe("Remove what the source lacks."),
  force: truthy
    .default(false)
    .describe("Replace a directory that is not empty, and do not ask that the destination exists."),
  update: truthy.default(false).describe("Pass over files that are newer at the destination."),
  passwordfile: text.optional().describe("A file on the host with the password for an rsync daemon."),
  exclude: oneOrMany(text).default([]).describe("Patterns to pass over."),
  excludefrom: text.optional().describe("A file on the host with such patterns."),
  prepare: truthy.default(false).describe("Make the destination directory, with its parents."),
  dryrun: truthy.default(false).describe("Only report what would be done."),
  additional_opts: listOf(text).default([]).describe("Further options for rsync."),
  runas: text.optional().describe("The user that runs rsync."),
});
type Arguments = z.output<typeof args>;

function rsync(given: Arguments, isDry: boolean): Action {
  const options = [
    given.delete && "--delete",
    given.force && "--force",
    given.update && "--update",
    given.passwordfile && `--password-file=${given.passwordfile}`,
    given.excludefrom && `--exclude-from=${given.excludefrom}`,
    ...given.exclude.map((pattern) => `--exclude=${pattern}`),
    ...given.additional_opts,
    isDry && "--dry-run",
  ].filter((option) => typeof option === "string");
  // With %i, rsync also lists a file of which only the mode or the owner changes.
  const run = sh`LC_ALL=C rsync -avz -8 ${options} --out-format='|%i|%n%L' -- ${given.source} ${given.name} </dev/null`;
  return { run: given.runas ? scriptAsUser(given.runas, run) : run };
}

function reportOf(reply: CommandResult, isDry: boolean): Report {
  const lines = linesOf(reply.stdout);
  const items = lines.map((line) => /^\|(.{9,12}?)\|(.*)$/s.exec(line)).filter((item) => item !== null);
  const listed = (isDeleted: boolean): string =>
    items
      .filter(([, fate]) => fate!.startsWith("*deleting") === isDeleted)
      .map(([, , path]) => path!)
      .toSorted()
      .join("\n") || "N/A";
  const changes = items.length > 0 ? Dict.of({ copied: listed(false), deleted: listed(true) }) : undefined;
  if (reply.code !== 0)
    return { result: false, comment: withoutUrlSecrets(reasonOf(reply)), changes: isDry ? undefined : changes };
  const summary = lines.filter((line) => /^(sent|total size) /.test(line)).flatMap((line) => line.split("  "));
  const warnings = reply.truncated ? ["The list of changes is too long to show whole."] : [];
  return {
    result: isDry && changes ? null : true,
    comment: summary.map((part) => `- ${part}`).join("\n"),
    changes,
    warnings,
  };
}

export const synchronized = defineState("rsync.synchronized", {
  summary: "Runs rsync on the host, to make a directory like its source.",
  args,
  probe: async ({ name }, host) => ({ turn: await host.turn(), at: await host.read(pathFact(name)) }),
  plan(given, { turn, at }): Plan {
    const isMissing = at.kind === "absent";
    const preview = async (): Promise<Report> => {
      const report = reportOf(
        await askWithinLimit(turn.context, rsync(given, true), "ask rsync what would change"),
        true,
      );
      // An earlier state may yet bring rsync, the source or the destination.
      return report.result === false && !given.dryrun ? { ...report, result: null } : report;
    };
    const prepare = isMissing && given.prepare ? [{ run: sh`mkdir -p -- ${given.name}` }] : [];
    const plan: Plan = given.dryrun
      ? { actions: [], preview, conclude: async () => ({ ...(await preview()), changes: undefined }) }
      : {
          actions: [...prepare, rsync(given, false)],
          preview,
          conclude: (replies) => reportOf(failureAmong(replies) ?? replies.at(-1)!, false),
        };
    const isRefused = isMissing && !given.force && !given.prepare;
    return refusedAtApply(isRefused ? `Destination directory ${given.name} was not found.` : "", plan);
  },
});
