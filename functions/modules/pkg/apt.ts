import { defineFact, type Fact, linesOf } from "../../engine/facts.ts";
import { type Command, sh } from "../../ssh/command.ts";
import type { InstallOptions, Inventory, Offer, PackageManager, Scope, Target } from "./manager.ts";
import { compareDebian } from "./ordering.ts";
import { defineFileVersionFact, defineFlaggedFact, patiently, when } from "./tools.ts";

const LOCKED = "Could not get lock|locked by another process";
/** With no cache files, because a dry run writes nothing. */
const READ_ONLY = ["-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache="];
const NO_PATTERNS = "-oAPT::Cmd::Pattern-Only=true";

interface Entry {
  name: string;
  version: string;
  selection: string;
  status: string;
}

/** A fact made from dpkg's list of packages. */
function listed<Answer>(pick: (entries: Entry[]) => Answer): Fact<Answer> {
  return defineFact<Answer>({
    describe: () => "list the installed packages",
    isTame: true,
    ask: () =>
      sh`dpkg --print-architecture && dpkg-query -W -f '\${Status} \${Package} \${Architecture} \${Version}\n'`,
    parse(output) {
      const [native, ...lines] = linesOf(output);
      const entries = lines.map((line) => {
        const [selection = "", , status = "", name = "", architecture = "", version = ""] = line.split(" ");
        const isNative = [native, "all", ""].includes(architecture);
        return { name: isNative ? name : `${name}:${architecture}`, version, selection, status };
      });
      return [pick(entries)];
    },
  })();
}

const isInstalled = ({ status }: Entry): boolean => status === "installed" || status.startsWith("triggers-");
const versionsOf = (entries: Entry[]): Inventory => new Map(entries.map(({ name, version }) => [name, version]));

const providedFact = defineFact<boolean>({
  describe: (name) => `learn what provides ${name}`,
  ask: () => sh`dpkg-query -W -f '\${db:Status-Status} \${Provides}\n' | sed -n 's/^installed //p'`,
  parse(output, names) {
    const provided = new Set(
      output
        .toString()
        .replace(/\(.*?\)/g, "")
        .split(/[\s,]+/),
    );
    return names.map((name) => provided.has(name));
  },
});

const offerFact = defineFlaggedFact<Offer>((flags) => ({
  describe: (name) => `look up ${name}`,
  ask: (names) => sh`LC_ALL=C apt-cache ${[...READ_ONLY, NO_PATTERNS, ...flags]} policy -- ${names}`,
  parse(output, names) {
    const entries = output.toString().matchAll(/^(\S+):\n((?: .*\n)*)/gm);
    const policies = new Map(Array.from(entries, ([, name, policy]) => [name, policy]));
    return names.map((name) => {
      const policy = policies.get(name) ?? "";
      const versions = Array.from(policy.matchAll(/^ (?:\*{3}| {3}) (\S+) -?\d+/gm), ([, version = ""]) => version);
      return { candidate: /^ {2}Candidate: (\d.*)/m.exec(policy)?.[1], versions };
    });
  },
}));

const upgradesFact = defineFlaggedFact<Inventory>((flags) => ({
  describe: () => "list the upgrades",
  ask: () => sh`LC_ALL=C apt-get --simulate ${[...READ_ONLY, ...flags]}`,
  parse(output) {
    const lines = output.toString().matchAll(/^Inst (\S+) (?:\[\S+\] )?\((\S+)/gm);
    return [new Map(Array.from(lines, ([, name = "", version = ""]) => [name, version]))];
  },
}));

export function unattended(command: Command): Command {
  const quiet = sh`DEBIAN_FRONTEND=noninteractive APT_LISTCHANGES_FRONTEND=none APT_LISTBUGS_FRONTEND=none UCF_FORCE_CONFFOLD=1`;
  return patiently(sh`${quiet} ${command}`, LOCKED);
}

const aptGet = (words: readonly string[]): Command => unattended(sh`apt-get -q -y ${NO_PATTERNS} ${words}`);
const releaseOf = ({ fromrepo = "" }: Scope): string[] => when(fromrepo, "-t", fromrepo);
const upgradeVerb = (options: InstallOptions): string => (options.dist_upgrade ? "dist-upgrade" : "upgrade");

function flagsOf(options: InstallOptions): string[] {
  const conffiles = options.force_conf_new ? ["confnew"] : ["confold", "confdef"];
  return [
    ...conffiles.map((choice) => `-oDPkg::Options::=--force-${choice}`),
    ...when(options.install_recommends === false, "--no-install-recommends"),
    ...when(options.skip_verify, "--allow-unauthenticated"),
    ...when(options.only_upgrade, "--only-upgrade"),
    ...releaseOf(options),
  ];
}

function install(targets: readonly Target[], options: InstallOptions): Command {
  const has = (wanted: Target["change"]): boolean => targets.some(({ change }) => change === wanted);
  return aptGet([
    ...flagsOf(options),
    ...when(has("downgrade"), "--allow-downgrades"),
    ...when(has("reinstall"), "--reinstall"),
    "install",
    ...targets.map(({ name, version, choice, file }) => file ?? (choice === "exact" ? `${name}=${version}` : name)),
  ]);
}

export const apt: PackageManager = {
  inventory: listed((entries) => versionsOf(entries.filter(isInstalled))),
  leftovers: listed((entries) =>
    versionsOf(entries.filter((entry) => !isInstalled(entry) && entry.status !== "not-installed")),
  ),
  holds: {
    held: listed((entries) => new Set(entries.filter(({ selection }) => selection === "hold").map(({ name }) => name))),
    released: "install",
    hold: (names) => unattended(sh`apt-mark ${NO_PATTERNS} hold ${names}`),
    unhold: (names) => unattended(sh`apt-mark ${NO_PATTERNS} unhold ${names}`),
  },
  fileExtension: ".deb",
  isProvided: providedFact,
  offer: (name, scope) => offerFact(releaseOf(scope), name),
  upgrades: (options) => upgradesFact([...releaseOf(options), upgradeVerb(options)]),
  versionOfFile: defineFileVersionFact(sh`dpkg-deb --field "$file" Version`),
  compare: compareDebian,
  // To apt-get install, a final hyphen means "remove".
  isName: (name) => /^[a-z\d][\w+.:-]*$/i.test(name) && !name.endsWith("-"),
  normalize: (name, architecture) =>
    name.replace(/:(.+)$/, (suffix, asked) => ([architecture, "all", "any"].includes(asked) ? "" : suffix)),
  refresh: () => aptGet(["update"]),
  install,
  remove: (packages, how) => aptGet([how, ...packages.map(({ name }) => name)]),
  upgrade: (options) => aptGet([...flagsOf(options), upgradeVerb(options)]),
};
