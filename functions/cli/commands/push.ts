import { existsSync } from "node:fs";
import { SqliteStore } from "../../adapters/local/sqlite-store.ts";
import type { PushDraft } from "../../control/rollout/draft.ts";
import {
  draftWith,
  push,
  type PushOptions,
  type PushReport,
  rehearsePush,
  repeatsLastPush,
} from "../../control/rollout/push.ts";
import { rolloutSummary } from "../../control/rollout/summary.ts";
import { triedOn } from "../../control/rollout/tried-on.ts";
import { formatDiagnostic, usageError } from "../../errors/diagnostic.ts";
import { printable } from "../../errors/printable.ts";
import { dictFromPlain } from "../../language/values/plain.ts";
import type { RolloutRecord } from "../../ports/records/project.ts";
import { localStorePath } from "../../project/config.ts";
import { carrySecrets, secretsOnceCarried } from "../carry-secrets.ts";
import { EXIT } from "../exit-codes.ts";
import { type CommonFlags, type LoginFlags, newCommand, withLoginFlags } from "../flags.ts";
import { Printer } from "../output/printer.ts";
import { describePlan, planSummary } from "../output/push-plan.ts";
import { parse } from "../parse.ts";
import { describeOutcome, followRollout, printFailures } from "../rollout-report.ts";
import { stopSignal } from "../stop-signal.ts";
import { currentUser, openWorkspace, rosterChoiceOf } from "../workspace.ts";

interface PushFlags extends CommonFlags, LoginFlags {
  dryRun?: boolean;
  ifNew?: boolean;
  force?: boolean;
  skipCheck?: boolean;
  canary?: string | false;
  async?: boolean;
}

const EXIT_BY_STATUS = { promoted: EXIT.ok, withdrawn: EXIT.hostFailed, replaced: EXIT.error, testing: EXIT.error };

export async function run(words: string[]): Promise<number> {
  const command = withLoginFlags(newCommand("seaspray push"))
    .description(
      "Copies this folder's states, pillar, profiles, roster and pinned host keys to a Google Cloud project.",
    )
    .option("--dry-run", "print the plan, and change nothing")
    .option("--force", "push even if it drops the whole pillar, or this checkout is behind")
    .option("--if-new", "do nothing if the last push was of the same revision, so that a rollback stays")
    .option("--skip-check", "push even a tree that check rejects")
    .option("--canary <target>", "hosts that must pass a highstate first, as a glob or a compound target")
    .option("--no-canary", "make the revision current at once, with no canary and no trial VM")
    .option("--async", "do not wait for the canaries and the trial VMs");
  const [flags] = parse<PushFlags>(command, words, ["salt-ssh"]);
  const workspace = await openWorkspace(flags);
  if (workspace.kind === "local")
    throw usageError(
      "push needs a Google Cloud project.",
      'Give --project ID, or "seaspray: {project: ID}" in master.',
    );

  const { config, services, project } = workspace;
  const printer = new Printer(flags, config.options);
  const say = (lines: string[]): void => (flags.out ? undefined : console.log(printable(lines.join("\n"))));
  const onDraft = ({ plan, warnings }: PushDraft): void => {
    const forced = flags.force ? plan.refusals.map((refusal) => ({ ...refusal, fix: undefined })) : [];
    for (const warning of [...warnings, ...forced]) console.error(printable(formatDiagnostic(warning, "warning")));
    say(describePlan(plan, project));
    // A push that goes on prints one document, at its end.
    const stopsHere = flags.dryRun || (!flags.force && plan.refusals.length > 0);
    if (flags.out && stopsHere) printer.print(dictFromPlain({ project, plan: planSummary(plan) }));
  };
  const canary = flags.canary === false ? undefined : (flags.canary ?? config.canary);
  const options: PushOptions = {
    checks: !flags.skipCheck,
    canary,
    triesPools: flags.canary !== false,
    user: currentUser(),
    force: flags.force,
    onDraft,
    pending: { secrets: secretsOnceCarried(workspace), carry: () => carrySecrets(workspace) },
  };
  if (flags.ifNew) {
    options.draft = await draftWith(config, rosterChoiceOf(flags), services, options);
    if (await repeatsLastPush(options.draft, services)) {
      say([`Nothing was pushed, as the last push was of this same revision, ${options.draft.id}.`]);
      if (flags.out) printer.print(dictFromPlain({ project, revision: options.draft.id, pushed: false }));
      return EXIT.ok;
    }
  }
  if (flags.dryRun) {
    const draft = await rehearsePush(config, rosterChoiceOf(flags), services, options);
    const trial = triedOn(draft) ? [`It would be tried on: ${triedOn(draft, true)}`] : [];
    say([...trial, "Nothing was pushed, as this is a dry run."]);
    return EXIT.ok;
  }

  const localStore = existsSync(localStorePath(config)) ? new SqliteStore(localStorePath(config)) : undefined;
  const report = await push(config, rosterChoiceOf(flags), services, localStore, options);
  say([...describe(report, project), ...describeTrial(report.rollout, canary)]);

  const signal = flags.async ? AbortSignal.abort() : stopSignal();
  const rollout = await followRollout(report.rollout, signal, services);
  const { revision, files } = report.revision;
  const plan = planSummary(report.plan);
  if (flags.out)
    printer.print(
      dictFromPlain({ project, revision, files, ...report.roster, plan, rollout: rolloutSummary(rollout) }),
    );
  else if (triedOn(rollout)) {
    await printFailures(rollout, printer, services);
    say(describeOutcome(rollout));
  }
  if (rollout.status === "testing" && signal.aborted) return flags.async ? EXIT.ok : EXIT.interrupted;
  return EXIT_BY_STATUS[rollout.status];
}

function describeTrial(rollout: RolloutRecord, asked: string | undefined): string[] {
  if (triedOn(rollout)) return [`Trying it on: ${triedOn(rollout, true)}`];
  if (asked === undefined) return [];
  return [`No canary tried it, as ${rollout.previous ? "it was current already" : "it is the project's first"}.`];
}

function describe({ revision, roster, profiles }: PushReport, project: string): string[] {
  const lines = [`Pushed revision ${revision.revision} to ${project}: ${revision.files} file(s).`];
  if (profiles.length > 0) lines.push(`Profiles: ${profiles.join(", ")}`);
  if (!roster) return [...lines, "There is no roster file here, so the hosts are as they were."];
  lines.push(`The roster has ${roster.hosts} host(s).`);
  if (roster.unpinned.length > 0) {
    lines.push(
      `No host key is pinned for: ${roster.unpinned.join(", ")}`,
      `  fix: seaspray --project ${project} -i '*' test.ping`,
    );
  }
  return lines;
}
