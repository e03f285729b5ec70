import { existsSync } from "node:fs";
import { EmulatorSecrets } from "../../adapters/emulator-secrets.ts";
import { SqliteStore } from "../../adapters/sqlite-store.ts";
import { formatDiagnostic } from "../../errors/diagnostic.ts";
import { secretsFolder } from "../../fleet/config.ts";
import { push, type PushReport } from "../../fleet/push.ts";
import { dictFromPlain } from "../../values/plain.ts";
import { EXIT } from "../exit-codes.ts";
import { type CommonFlags, type LoginFlags, newCommand, usageError, withLoginFlags } from "../flags.ts";
import { printable } from "../output/printable.ts";
import { Printer } from "../output/printer.ts";
import { parse } from "../parse.ts";
import { localStorePath, makeDataFolder, openWorkspace, rosterChoiceOf } from "../workspace.ts";

export async function run(words: string[]): Promise<number> {
  const command = withLoginFlags(newCommand("seaspray push")).description(
    "Copies this folder's states, pillar, profiles, roster and pinned host keys to a Google Cloud project.",
  );
  const [flags] = parse<CommonFlags & LoginFlags>(command, words, ["salt-ssh"]);
  const workspace = await openWorkspace(flags);
  if (workspace.kind === "local")
    throw usageError(
      "push needs a Google Cloud project.",
      'Give --project ID, or "seaspray: {project: ID}" in master.',
    );

  const { config, services, project } = workspace;
  if (services.secrets instanceof EmulatorSecrets) {
    makeDataFolder(config);
    await services.secrets.share(secretsFolder(config), services.clock.now());
  }
  const localStore = existsSync(localStorePath(config)) ? new SqliteStore(localStorePath(config)) : undefined;
  const report = await push(config, rosterChoiceOf(flags), services, localStore);
  for (const warning of report.warnings) console.error(printable(formatDiagnostic(warning, "warning")));
  const { revision, files } = report.revision;
  if (flags.out)
    new Printer(flags, config.options).print(dictFromPlain({ project, revision, files, ...report.roster }));
  else console.log(printable(describe(report, project).join("\n")));
  return EXIT.ok;
}

function describe({ revision, roster, profiles }: PushReport, project: string): string[] {
  const lines = [`Pushed revision ${revision.revision} to ${project}: ${revision.files} file(s).`];
  if (profiles.length > 0) lines.push(`Profiles: ${profiles.join(", ")}`);
  if (!roster) return [...lines, "There is no roster file here, so the hosts are as they were."];
  lines.push(`The roster has ${roster.hosts} host(s).`);
  if (roster.removed.length > 0) lines.push(`Removed, as they are no longer in it: ${roster.removed.join(", ")}`);
  if (roster.unpinned.length > 0) {
    lines.push(
      `No host key is pinned for: ${roster.unpinned.join(", ")}`,
      `  fix: seaspray --project ${project} -i '*' test.ping`,
    );
  }
  return lines;
}
