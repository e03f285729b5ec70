/**
 * The `pkgrepo` states, which keep a package repository configured or absent. This file hands each to `apt.ts` or
 * `yum.ts`, which share `arguments.ts`, `files.ts` and `reports.ts`. For apt, `apt-line.ts` and `apt-stanza.ts` read
 * its two formats, `apt-sources.ts` lists the sources in them, `apt-edits.ts` rewrites them, `apt-suite.ts` and
 * `apt-agreement.ts` keep the sources of one suite in agreement, and `apt-keys.ts` installs keys.
 */
import { amended, defineState, DiagnosticError, Dict, type Prober, refusal, str, truthy } from "../api.ts";
import { aptPathsOf, planAptAbsent, planAptManaged, surveyApt, surveyAptWithKey } from "./apt.ts";
import { absentArguments, managedArguments } from "./arguments.ts";
import { coprPathsOf, planCopr, planCoprAbsent } from "./copr.ts";
import { planYumAbsent, planYumManaged, readRepositories, yumPathsOf } from "./yum.ts";

async function usesApt(host: Prober): Promise<boolean> {
  const family = str((await host.grains()).get("os_family") ?? null);
  if (family === "Debian" || family === "RedHat") return family === "Debian";
  const cause = `Repositories are not supported on the ${family} family, only on Debian and RedHat.`;
  throw new DiagnosticError({ code: "unsupported-family", cause });
}

const managed = defineState("pkgrepo.managed", {
  secretChanges: true,
  summary:
    "Keeps a package repository configured. On dnf and yum, any other argument, such as baseurl or gpgkey, is one of its settings.",
  args: managedArguments,
  unsupported: ["autorefresh", "keyid_ppa", "consolidate", "basedir", "repo", "uri"],
  takesAnything: true,
  manages: async (args, host) => {
    if (await usesApt(host)) return aptPathsOf(args, host);
    return args.copr ? coprPathsOf(args.copr, host) : yumPathsOf(args.name, host);
  },
  async probe(args, host) {
    const found = (await usesApt(host))
      ? await surveyAptWithKey(args, host)
      : { family: "yum" as const, files: await readRepositories(host, args.name) };
    return { ...found, extras: (await host.turn()).extras };
  },
  plan(args, found) {
    if (args.enabled !== undefined && args.disabled !== undefined)
      return refusal("Only one of enabled/disabled is allowed");
    if (found.family === "yum") return args.copr ? planCopr(args.copr, args, found) : planYumManaged(args, found);
    const warnings = found.extras.keys().map((key) => `"${str(key)}" means nothing to apt, and is ignored.`);
    return amended(planAptManaged(args, found), (report) => ({ ...report, warnings }));
  },
});

const absent = defineState("pkgrepo.absent", {
  summary: "Keeps a package repository off the host.",
  args: absentArguments.extend({
    keyid_ppa: truthy.optional().describe("Ubuntu: remove the keyring that add-apt-repository made for the PPA."),
  }),
  unsupported: ["basedir"],
  probe: async (args, host) =>
    (await usesApt(host))
      ? surveyApt(args, host)
      : { family: "yum" as const, files: await readRepositories(host, args.name), extras: new Dict() },
  plan(args, found) {
    if (found.family === "yum") return args.copr ? planCoprAbsent(args.copr, args, found) : planYumAbsent(args, found);
    if (args.keyid_ppa && !found.ppa) return refusal('"keyid_ppa" needs a public PPA. Give the key\'s id in "keyid".');
    return planAptAbsent(args, found);
  },
});

export const pkgrepoStates = [managed, absent];
