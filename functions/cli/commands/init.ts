import { existsSync, lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import { FolderSecrets } from "../../adapters/local/folder-secrets.ts";
import { usageError } from "../../errors/diagnostic.ts";
import { printable } from "../../errors/printable.ts";
import { OWN_SECRETS } from "../../ports/secrets.ts";
import { shownPath } from "../../project/config-files.ts";
import { type Config, readConfig, secretsFolder } from "../../project/config.ts";
import type { RosterEntry } from "../../project/roster/entry.ts";
import { readRoster } from "../../project/roster/roster.ts";
import { generateKeyPair } from "../../ssh/keys.ts";
import { EXIT } from "../exit-codes.ts";
import { type CommonFlags, type LoginFlags, newCommand, withLoginFlags } from "../flags.ts";
import { STARTER } from "../init/starter.ts";
import { boundToThisMachine, describeProject, hasSaltFiles, missingRoots, secretsToGrant } from "../init/survey.ts";
import { DEPLOY_FOLDER, terraformFiles } from "../init/terraform.ts";
import { parse } from "../parse.ts";
import { makeDataFolder } from "../../project/data-folder.ts";
import { rosterChoiceOf } from "../workspace.ts";

const initCommand = (): Command =>
  withLoginFlags(newCommand("seaspray init"))
    .description("Makes a starter project or adopts a Salt one, with Terraform for the cloud. It replaces no file.")
    .argument("[folder]", "where (default: here)");

export async function run(words: string[]): Promise<number> {
  // The words are parsed twice, because the Saltfile that counts is the one in the folder.
  const [, [folder = "."]] = parse(initCommand(), words, []);
  mkdirSync(folder, { recursive: true });
  process.chdir(folder);
  const [flags] = parse<CommonFlags & LoginFlags>(initCommand(), words, ["salt", "salt-ssh"]);
  if (existsSync("top.sls") && flags.configDir === undefined) {
    throw usageError(
      "This folder is a state tree, so whatever init wrote here would be served to hosts.",
      "Run init in the folder above it.",
    );
  }
  const read = (): Config => readConfig({ ...flags, configDir: flags.configDir ?? "." });
  const before = read();
  const adopts = hasSaltFiles(before);
  const roots = missingRoots(before);
  const ownFiles = adopts ? { ...(roots && { "master.d/seaspray.conf": roots }) } : STARTER;
  const written = writeMissing(before.folder, ownFiles);

  const config = read();
  const hosts = (await readRoster(config, { defaults: rosterChoiceOf(flags).defaults }))?.entries ?? [];
  written.push(...writeMissing(process.cwd(), terraformFiles(process.cwd(), config.project, secretsToGrant(hosts))));
  written.push(...(await makeSshKey(config)));

  const sections = [
    adopts ? ["Found:", ...describeProject(config, hosts)] : [],
    written.length > 0 ? ["Wrote:", ...written.map(shownPath)] : ["Nothing was missing, so nothing was written."],
    [folder === "." ? "Next:" : `Next, in ${folder}:`, ...localSteps(adopts, hosts)],
    ["Then, with nothing left running here:", ...cloudSteps(config.project ?? "ID", hosts)],
  ];
  const shown = sections.filter((lines) => lines.length > 0).map((lines) => lines.join("\n  "));
  console.log(printable(shown.join("\n\n")));
  return EXIT.ok;
}

function writeMissing(folder: string, files: Record<string, string>): string[] {
  return Object.entries(files).flatMap(([name, content]) => {
    const path = join(folder, name);
    if (lstatSync(path, { throwIfNoEntry: false })) return [];
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { flag: "wx" });
    return [path];
  });
}

/** Makes the project's own SSH key, which `push` takes along, because a function cannot use the user's keys. */
async function makeSshKey(config: Config): Promise<string[]> {
  makeDataFolder(config);
  const secrets = new FolderSecrets(secretsFolder(config));
  const { privateKey } = generateKeyPair();
  const isNew = (await secrets.createIfAbsent(OWN_SECRETS.sshKey, privateKey)) === privateKey;
  return isNew ? [secrets.describeLocation(OWN_SECRETS.sshKey)] : [];
}

const step = (command: string, why: string): string => `${command.padEnd(48)} # ${why}`;

function localSteps(adopts: boolean, hosts: readonly RosterEntry[]): string[] {
  return [
    adopts
      ? step("seaspray check", "what would fail, touching no host")
      : step("seaspray call state.apply test=True", "a dry run on this machine"),
    ...(hosts.length === 0 ? [step("$EDITOR roster", "list your hosts")] : []),
    step("seaspray -i --key-deploy '*' test.ping", "pins their keys, and authorises the project's key"),
    step("seaspray '*' state.apply test=True", "a dry run on them"),
  ];
}

function cloudSteps(project: string, hosts: readonly RosterEntry[]): string[] {
  const bound = boundToThisMachine(hosts);
  const forBound = [
    `# ${bound.length} host(s), such as ${bound[0]}, name a key file or a password, which a function cannot use:`,
    step("seaspray run secrets.set seaspray-NAME file=PATH", "and name it as secret://seaspray-NAME"),
  ];
  return [
    ...(bound.length > 0 ? forBound : []),
    `terraform -chdir=${DEPLOY_FOLDER} init && terraform -chdir=${DEPLOY_FOLDER} apply`,
    step(`seaspray push --project ${project}`, "the tree, the roster, pinned keys and secrets"),
    step(`seaspray check --project ${project}`, "tests the deployment"),
    step(`seaspray run schedules.push --project ${project}`, "if you made schedules here"),
  ];
}
