import { sortBy } from "es-toolkit";
import { type Command, defineFact, type Fact, linesOf, sh } from "../api.ts";
import { withDpkgInTurn } from "./dpkg-in-turn.ts";
import type { Arrival, InstallOptions, Inventory, Offer, PackageManager, PackageTarget, Scope } from "./manager.ts";
import { compareDebian } from "./ordering.ts";
import { defineFileVersionFact, defineFlaggedFact, patiently, when } from "./tools.ts";

const LOCKED = "Could not get lock|locked by another process";
/** The options that keep apt from writing its cache files, because a dry run writes nothing. */
const READ_ONLY = ["-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache="];
const UNFINISHED = ["half-installed", "unpacked", "half-configured"];
const NO_PATTERNS = "-oAPT::Cmd::Pattern-Only=true";

interface Entry {
  name: string;
  version: string;
  selection: string;
  status: string;
}

/** Defines a fact that is made from dpkg's list of packages. */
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

const PROVIDED = sh`dpkg-query -W -f '\${db:Status-Status} \${Provides}\n' | sed -n 's/^installed //p'`;
const providedIn = (output: string): Set<string> => new Set(output.replace(/\(.*?\)/g, "").split(/[\s,]+/));

const providedFact = defineFact<boolean>({
  describe: (name) => `learn what provides ${name}`,
  ask: () => PROVIDED,
  parse(output, names) {
    const provided = providedIn(output.toString());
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

/**
 * The flags end in the packages to install. The stand-in for dpkg needs apt to unpack all before it sets any up, and must
 * not take the place of one that the host has chosen. The output starts with a line that says whether apt takes
 * recommendations, and one with what the installed packages provide. Both are empty if no package needs another.
 */
const arrivalsFact = defineFlaggedFact<Arrival[] | undefined>((flags) => ({
  describe: () => "learn what installing would bring",
  ask: () => sh`export LC_ALL=C; steps=$(apt-get --simulate ${[NO_PATTERNS, ...flags]} 2>/dev/null) || exit 0
    case $steps in *${"\nConf "}*${"\nInst "}*) exit 0 ;; esac
    ! printf '%s\n' "$steps" | grep -Eq '^(Remv|Purg|Inst [^ ]+ \[)' || exit 0
    ! grep -Rqsi 'Bin::dpkg ' /etc/apt/apt.conf /etc/apt/apt.conf.d || exit 0
    records=$(apt-cache ${NO_PATTERNS} show $(printf '%s\n' "$steps" | sed -n 's/^Inst \([^ ]*\) (\([^ ]*\).*/\1=\2/p'))
    case $records in
      *Depends:* | *Recommends:* | *Suggests:*)
        eval "$(apt-config shell recommends APT::Install-Recommends/b suggests APT::Install-Suggests/b)"
        [ "$suggests" != true ] || exit 0
        echo "$recommends"; ${PROVIDED} | tr '\n' ,; echo ;;
      *) printf '\n\n' ;;
    esac
    printf '%s\n' "$records"`,
  parse(output) {
    const [recommends, provides = "", ...rest] = output.toString().split("\n");
    const takesRecommended = recommends !== "false" && !flags.includes("--no-install-recommends");
    const kinds = ["Depends", "Pre-Depends", ...when(takesRecommended, "Recommends")];
    const provided = providedIn(provides);
    const records = rest.join("\n").split("\n\n");
    const arrivals = records.flatMap((record) => {
      const namesIn = (field: string): string[][] =>
        (new RegExp(`^${field}: (.*)`, "m").exec(record)?.[1]?.split(",") ?? []).map((choices) =>
          choices.split("|").map((choice) => choice.trim().replace(/[ :(].*/, "")),
        );
      const [name] = namesIn("Package").flat();
      const needs = kinds
        .flatMap(namesIn)
        .map((choices) => ({ choices, mayBeMet: choices.some((choice) => provided.has(choice)) }));
      return name ? [{ name, provides: namesIn("Provides").flat(), needs }] : [];
    });
    return [arrivals.length > 0 ? sortBy(arrivals, ["name"]) : undefined];
  },
}));

const QUIET = sh`export DEBIAN_FRONTEND=noninteractive APT_LISTCHANGES_FRONTEND=none APT_LISTBUGS_FRONTEND=none UCF_FORCE_CONFFOLD=1`;

export const unattended = (command: Command): Command => patiently(sh`${QUIET}; ${command}`, LOCKED);

const aptGet = (words: readonly string[]): Command => sh`apt-get -q -y ${NO_PATTERNS} ${words}`;

/**
 * Has dpkg finish what is in its journal. After a crash or a reboot, apt refuses all work until it has. That clears the
 * journal even if a package's script fails, and apt then reports that package itself.
 */
const RECOVER = sh`! ls /var/lib/dpkg/updates 2>/dev/null | grep -qx '[0-9]*' || dpkg --force-confold --force-confdef --configure -a`;

const changing = (command: Command): Command => unattended(sh`${RECOVER}; ${command}`);

/** Finishes a purge. Asked to purge a package that is half installed, apt only removes it. */
const PURGE_REST = sh`for name in $left; do
      case $(dpkg-query -W -f '\${Status}' -- "$name" 2>/dev/null) in *config-files) dpkg --purge -- "$name" || exit ;; esac
    done`;

/**
 * Removes packages. dpkg first removes any whose unpacking was cut short: apt cannot, and refuses all work if it cannot
 * fetch that package again.
 */
function remove(names: readonly string[], how: "remove" | "purge"): Command {
  return changing(sh`for name in ${names}; do
      case $(dpkg-query -W -f '\${Status}' -- "$name" 2>/dev/null) in *reinstreq*) dpkg --force-remove-reinstreq ${`--${how}`} -- "$name" ;; esac
    done
    left=$(for name in ${names}; do ! dpkg-query -W -f '\${Status}\n' -- "$name" 2>/dev/null | grep -qv not-installed || echo "$name"; done)
    [ -z "$left" ] || ${aptGet([how])} $left || exit
    ${how === "purge" ? PURGE_REST : sh`:`}`);
}

const releaseOf = ({ fromrepo, repo = "" }: Scope): string[] => when(fromrepo || repo, "-t", fromrepo || repo);
const upgradeVerb = (options: InstallOptions): string => (options.dist_upgrade ? "dist-upgrade" : "upgrade");

function flagsOf(options: InstallOptions): string[] {
  const conffiles = options.force_conf_new ? ["confnew"] : ["confold", "confdef"];
  return [
    ...conffiles.map((choice) => `-oDPkg::Options::=--force-${choice}`),
    ...when(options.install_recommends === false, "--no-install-recommends"),
    ...when(options.skip_verify, "--allow-unauthenticated"),
    ...when(options.force_yes, "--force-yes"),
    // A download changes no package, so a hold is no reason to refuse it.
    ...when(options.downloadonly, "--download-only", "--allow-change-held-packages"),
    ...when(options.only_upgrade, "--only-upgrade"),
    ...releaseOf(options),
  ];
}

function specsOf(targets: readonly PackageTarget[]): string[] {
  return targets.map(({ name, version, choice, file }) => file ?? (choice === "exact" ? `${name}=${version}` : name));
}

function install(targets: readonly PackageTarget[], options: InstallOptions): Command {
  const has = (wanted: PackageTarget["change"]): boolean => targets.some(({ change }) => change === wanted);
  const flags = [
    ...flagsOf(options),
    ...when(has("downgrade"), "--allow-downgrades"),
    ...when(has("reinstall"), "--reinstall"),
  ];
  // apt takes a half-installed package for one that is there, and does nothing unless it is told to install it again.
  const statuses = sh`dpkg-query -W -f '\${Status}\n' -- ${targets.map(({ name }) => name)} 2>/dev/null`;
  const installWith = (option: Command): Command =>
    sh`${aptGet(flags)} ${option} $(! ${statuses} | grep -q half-installed || echo --reinstall) install ${specsOf(targets)}`;
  return changing(options.shares ? withDpkgInTurn(options.shares, installWith) : installWith(sh``));
}

export const apt: PackageManager = {
  inventory: listed((entries) => versionsOf(entries.filter(isInstalled))),
  leftovers: listed((entries) =>
    versionsOf(entries.filter((entry) => !isInstalled(entry) && entry.status !== "not-installed")),
  ),
  unfinished: listed((entries) => versionsOf(entries.filter(({ status }) => UNFINISHED.includes(status)))),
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
  arrivals: (targets, options) => arrivalsFact([...flagsOf(options), "install", ...specsOf(targets)]),
  versionOfFile: defineFileVersionFact(sh`dpkg-deb --field "$file" Version`),
  compare: compareDebian,
  // To apt-get install, a final hyphen means "remove".
  isName: (name) => /^[a-z\d][\w+.:-]*$/i.test(name) && !name.endsWith("-"),
  normalize: (name, architecture) =>
    name.replace(/:(.+)$/, (suffix, asked) => ([architecture, "all", "any"].includes(asked) ? "" : suffix)),
  refresh: () => unattended(aptGet(["update"])),
  install,
  remove: (packages, how) =>
    remove(
      packages.map(({ name }) => name),
      how,
    ),
  upgrade: (options) => changing(aptGet([...flagsOf(options), upgradeVerb(options)])),
};
