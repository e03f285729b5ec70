import { hostname } from "node:os";
import { resolve } from "node:path";
import { Option } from "commander";
import { FolderSecrets } from "../../adapters/local/folder-secrets.ts";
import { formatDiagnostic } from "../../errors/diagnostic.ts";
import { newJid } from "../../events/jid.ts";
import { newOutside } from "../../hosts/outside.ts";
import { localKeeper } from "../../jobs/run/local-keeper.ts";
import { callLocally, type LocalSession } from "../../jobs/run/local-run.ts";
import { parseArguments } from "../../language/sls/command-line.ts";
import { mappingAt } from "../../language/sls/options.ts";
import { Dict } from "../../language/values/value.ts";
import { OWN_SECRETS } from "../../ports/secrets.ts";
import { readMapping } from "../../project/config-files.ts";
import { readConfig, secretsFolder } from "../../project/config.ts";
import { ownGrains, ownId } from "../../project/masterless.ts";
import { unstoredRevision } from "../../project/revision/folder-tree.ts";
import { Remotes } from "../../project/revision/remotes.ts";
import { snapshot } from "../../project/revision/snapshot.ts";
import { EXIT } from "../exit-codes.ts";
import { type CommonFlags, newCommand, repeated } from "../flags.ts";
import { stderrLog } from "../log.ts";
import { Printer } from "../output/printer.ts";
import { parse } from "../parse.ts";
import { stopSignal } from "../stop-signal.ts";

interface CallFlags extends CommonFlags {
  id?: string;
  fileRoot?: string[];
  pillarRoot?: string[];
  grains?: string;
  stateDir?: string;
  retcodePassthrough?: boolean;
}

export async function run(words: string[]): Promise<number> {
  const command = newCommand("seaspray call")
    .description("Runs a function on this machine, with no SSH, as salt-call --local does.")
    .argument("<function>", "such as state.apply")
    .argument("[arguments...]", "values, and key=value pairs")
    .option("--id <id>", "this machine's ID (default: its host name)")
    .option("--file-root <dir>", "a root of the base state tree; may be repeated", repeated)
    .option("--pillar-root <dir>", "a root of the base pillar tree; may be repeated", repeated)
    .option("--grains <file>", "YAML or JSON that replaces the detected grains")
    .addOption(
      new Option("--state-dir <dir>", "the folder of this machine's lock, as state_dir in a roster").env(
        "SEASPRAY_STATE_DIR",
      ),
    )
    .option("--retcode-passthrough", "exit with the function's own retcode, and not 1")
    .option("--local", "always so; taken for salt-call's sake");
  const [flags, [name, ...rest]] = parse<CallFlags>(command, words, ["salt-call"]);
  const config = readConfig({
    configDir: flags.configDir,
    fileRoots: flags.fileRoot,
    pillarRoots: flags.pillarRoot,
    masterless: true,
  });
  const log = stderrLog(flags);
  const printer = new Printer(flags, config.options);
  const { source, warnings } = snapshot(config, undefined, await new Remotes().read(config));
  for (const warning of warnings) log("warning", formatDiagnostic(warning, "warning"));

  const id = flags.id ?? ownId(config.options, hostname());
  const secrets = new FolderSecrets(secretsFolder(config));
  const session: LocalSession = {
    id,
    jobId: newJid(new Date()),
    attempt: 1,
    revision: unstoredRevision(source),
    hostOptions: config.options,
    assignedGrains: ownGrains(config),
    assignedPillar: new Dict(),
    keeper: localKeeper(config, id),
    knownGrains: flags.grains === undefined ? undefined : readMapping(flags.grains).entries,
    // The machine and the caller are the same, so its grains are trusted unless the setting is an explicit False.
    trustHostGrains: mappingAt(config.options, "seaspray").get("trust_host_grains") !== false,
    stateDir: stateDirOf(flags),
    signal: stopSignal(),
    log,
    gpgKey: () => secrets.read(OWN_SECRETS.gpgKey),
    outside: { ...newOutside({ secrets, readConfig: () => config }), isMasterless: true },
  };
  const { value, retcode, events } = await callLocally({ function: name!, ...parseArguments(rest) }, session);
  if (events?.length)
    log("warning", `${events.length} event(s) were not sent: seaspray call has nowhere to send them.`);
  printer.print(Dict.of({ local: value }), name);
  if (retcode === 0) return EXIT.ok;
  return flags.retcodePassthrough ? retcode : EXIT.error;
}

function stateDirOf({ stateDir }: CallFlags): string | undefined {
  if (!stateDir) return undefined;
  return stateDir.startsWith("~/") ? stateDir : resolve(stateDir);
}
