import { isBroken } from "../../control/status/host-status.ts";
import { isFailedSchedule } from "../../control/status/orchestrations.ts";
import { overview } from "../../control/status/overview.ts";
import { loadJson } from "../../language/values/json.ts";
import { EXIT } from "../exit-codes.ts";
import { type CommonFlags, type LoginFlags, newCommand, withLoginFlags } from "../flags.ts";
import { Printer } from "../output/printer.ts";
import { statusLines } from "../output/status.ts";
import { styleOf } from "../output/style.ts";
import { parse } from "../parse.ts";
import { openWorkspace } from "../workspace.ts";
import { targetFrom, withTargetFlags } from "./target-flags.ts";

interface StatusFlags extends CommonFlags, LoginFlags {
  all?: boolean;
  delimiter?: string;
}

export async function run(words: string[]): Promise<number> {
  const command = withTargetFlags(
    withLoginFlags(newCommand("seaspray status"))
      .description(
        "Shows how each host is doing, worst first. It contacts no host, and exits with 20 if one is failed, unreachable or stale, if provisioning is in trouble, if a scheduled orchestration has failed, or if there are dead letters.",
      )
      .argument("[target]", "which hosts: by default all")
      .option("--all", "list every host that is well, and not just the first few"),
  );
  const [flags, [written]] = parse<StatusFlags>(command, words, ["salt-ssh"]);
  const workspace = await openWorkspace(flags);
  const { config, services } = workspace;
  if (workspace.kind === "local") await workspace.services.fleet.readRoster();
  const seen = await overview(written === undefined ? undefined : targetFrom(written, command), services);
  const printer = new Printer(flags, config.options);
  if (flags.out) printer.print(loadJson(JSON.stringify(seen)));
  else printer.printLines(statusLines(seen, styleOf(flags, config.options).colours, flags.all ?? false));
  // A target asks about its hosts alone.
  const isTroubled = written === undefined && (seen.troubles.length > 0 || seen.orchestrations.some(isFailedSchedule));
  return isTroubled || seen.hosts.some(({ status }) => isBroken(status)) ? EXIT.hostFailed : EXIT.ok;
}
