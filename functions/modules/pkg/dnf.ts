import { groupBy } from "es-toolkit";
import { allOf, type Command, defineFact, linesOf, sh } from "../api.ts";
import type { InstallOptions, Inventory, Offer, PackageManager, PackageTarget, Scope } from "./manager.ts";
import { compareRpm } from "./ordering.ts";
import { defineFileVersionFact, defineFlaggedFact, patiently, when } from "./tools.ts";

const LOCKED =
  "already locked by|holding the yum lock|create transaction lock|obtain rpm transaction lock|system repository is locked";
const ARCHITECTURE = /\.(noarch|x86_64|i[3-6]86|aarch64|armv7hl|ppc64le|s390x)$/;
export const VERSION_FORMAT = "%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}";
const VERSION_LOCKS = [
  "/etc/dnf/plugins/versionlock.list",
  "/etc/dnf/versionlock.toml",
  "/etc/yum/pluginconf.d/versionlock.list",
];
/** Where the releases of dnf 5 have kept the lock that they wait for with no limit. */
const SYSTEM_LOCKS = ["/var/lib/dnf/system-repo.lock", "/usr/lib/sysimage/libdnf5/system-repo.lock"];
const EXCLUDES = "--disableexcludes=";

/** Fails if dnf 5's lock is held. /proc/locks names a file by its device, in hexadecimal, and its inode. */
const IS_UNLOCKED = sh`(for lock in ${SYSTEM_LOCKS}; do
    [ -e "$lock" ] && inode=$(stat -L -c %i "$lock") && grep -Eq "POSIX .*:[0-9a-f]+:$inode " /proc/locks || continue
    echo "The system repository is locked by another process, through $lock." >&2; exit 1
  done)`;

/**
 * Runs dnf, or else yum, which takes the same words. Each is told not to wait for a lock, or it would wait for ever.
 * dnf 5 has a setting in place of `--disableexcludes`.
 */
function program(words: readonly string[]): Command {
  const spelled = words.map((word) => {
    if (!word.startsWith(EXCLUDES)) return word;
    const setting = `--setopt=disable_excludes=${word.slice(EXCLUDES.length).replace(/^all$/, "*")}`;
    return sh`"$(if dnf --version 2>/dev/null | grep -q ^dnf5; then printf %s ${setting}; else printf %s ${word}; fi)"`;
  });
  return sh`${IS_UNLOCKED} && "$(command -v dnf || echo yum)" -y --setopt=exit_on_lock=True ${spelled}`;
}

export const dnf = (words: readonly string[]): Command => patiently(program(words), LOCKED);

function normalize(name: string, native: string): string {
  return name.replace(ARCHITECTURE, (suffix, asked) => (asked === native || asked === "noarch" ? "" : suffix));
}

/** Reads the architecture, and then rows of `NAME.ARCH VERSION REPOSITORY`, which yum wraps when they are long. */
function versionsIn(output: Buffer): Map<string, string[]> {
  const [listing = ""] = output.toString().split(/^Obsoleting/m);
  const native = linesOf(listing)[0] ?? "";
  const versions = new Map<string, string[]>();
  for (const [, written = "", version = ""] of listing.matchAll(/^(\S+\.\w+)\s+(?:0:)?(\S+-\S+)\s+\S+ *$/gm)) {
    const name = normalize(written, native);
    versions.set(name, [...new Set([...(versions.get(name) ?? []), version])].toSorted(compareRpm));
  }
  return versions;
}

const withArchitecture = (listing: Command): Command => sh`rpm --eval '%{_arch}' && ${listing}`;

const inventoryFact = defineFact<Inventory>({
  describe: () => "list the installed packages",
  ask: () => withArchitecture(sh`rpm -qa --queryformat ${`%{NAME}.%{ARCH} ${VERSION_FORMAT} installed\\n`}`),
  parse: (output) => [new Map(Array.from(versionsIn(output), ([name, versions]) => [name, versions.join(",")]))],
});

const providedFact = defineFact<boolean>({
  describe: (name) => `learn what provides ${name}`,
  ask: (names) => sh`for name in ${names}; do rpm -q --whatprovides "$name" >/dev/null 2>&1; echo $?; done`,
  parse: (output) => linesOf(output).map((code) => code === "0"),
});

const offerFact = defineFlaggedFact<Offer>((flags) => ({
  describe: (name) => `look up ${name}`,
  ask: (names) =>
    withArchitecture(sh`{ errors=$( ${dnf(["-q", ...flags, "list", "--showduplicates", ...names])} 2>&1 >&3) ||
      printf %s "$errors" | grep -qi 'No matching packages' || ! printf %s "$errors" >&2; } 3>&1`),
  parse(output, names) {
    const found = versionsIn(output);
    return names.map((name) => ({ candidate: found.get(name)?.at(-1), versions: found.get(name) ?? [] }));
  },
}));

const upgradesFact = defineFlaggedFact<Inventory>((flags) => ({
  describe: () => "list the upgrades",
  ask: () => withArchitecture(patiently(sh`${program(["-q", ...flags, "check-update"])} || [ $? = 100 ]`, LOCKED)),
  parse: (output) => [new Map(Array.from(versionsIn(output), ([name, versions]) => [name, versions.at(-1) ?? ""]))],
}));

const heldFact = defineFact<ReadonlySet<string>>({
  describe: () => "list the held packages",
  ask: () => sh`for list in ${VERSION_LOCKS}; do [ ! -f "$list" ] || cat "$list" || exit; done`,
  parse(output) {
    const locks = output.toString().matchAll(/^name = "(.+)"$|^(?:\d+:)?(\w\S*)-[^\s-]+-[^\s-]+$/gm);
    return [new Set(Array.from(locks, ([, quoted, bare = ""]) => quoted ?? bare))];
  },
});

export function scopeOf(scope: Scope): string[] {
  const { enablerepo = [], disablerepo = [], disableexcludes, update_holds } = scope;
  const fromrepo = scope.fromrepo || scope.repo;
  const [disabled, enabled] = fromrepo ? [["*"], [fromrepo]] : [disablerepo, enablerepo];
  return [
    ...disabled.map((repository) => `--disablerepo=${repository}`),
    ...enabled.map((repository) => `--enablerepo=${repository}`),
    ...when(disableexcludes, EXCLUDES + disableexcludes),
    ...when(update_holds, "--disableplugin=versionlock"),
  ];
}

export function flagsOf(options: InstallOptions): string[] {
  return [...scopeOf(options), ...when(options.skip_verify, "--nogpgcheck")];
}

/** Spells a package as `NAME-VERSION.ARCH`. */
function specOf({ name, version }: Pick<PackageTarget, "name" | "version">): string {
  return version ? `${name.replace(ARCHITECTURE, "")}-${version}${ARCHITECTURE.exec(name)?.[0] ?? ""}` : name;
}

export const dnfOrYum: PackageManager = {
  inventory: inventoryFact(),
  holds: {
    held: heldFact(),
    released: "",
    hold: (names) => dnf(["versionlock", "add", ...names]),
    unhold: (names) => dnf(["versionlock", "delete", ...names]),
  },
  fileExtension: ".rpm",
  isProvided: providedFact,
  offer: (name, scope) => offerFact(scopeOf(scope), name),
  upgrades: (options) => upgradesFact(scopeOf(options)),
  versionOfFile: defineFileVersionFact(sh`rpm -qp --nosignature --queryformat ${`${VERSION_FORMAT}\\n`} "$file"`),
  compare: compareRpm,
  isName: (name) => /^\w[\w+.:()-]*$/.test(name),
  normalize,
  refresh: (scope) =>
    allOf([dnf(["-q", ...scopeOf(scope), "clean", "expire-cache"]), dnf([...scopeOf(scope), "makecache"])]),
  install: (targets, options) =>
    allOf(
      Object.entries(groupBy(targets, ({ change }) => change)).map(([verb, group]) =>
        dnf([
          ...flagsOf(options),
          verb,
          ...when(options.downloadonly, "--downloadonly"),
          ...group.map((target) => target.file ?? (target.choice === "any" ? target.name : specOf(target))),
        ]),
      ),
    ),
  remove: (packages) => dnf(["remove", ...packages.map(specOf)]),
  upgrade: (options) => dnf([...flagsOf(options), "upgrade"]),
};
