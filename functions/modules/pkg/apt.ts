import { defineFact, linesOf } from "../../engine/facts.ts";
import { type Command, sh } from "../../ssh/command.ts";
import type { Inventory, PackageManager } from "./manager.ts";

const LOCK_WAIT_SECONDS = 300;

const inventoryFact = defineFact<Inventory>({
  describe: () => "list the installed packages",
  ask: () => sh`dpkg --print-architecture &&
    dpkg-query -W -f '\${db:Status-Status} \${Package} \${Architecture} \${Version}\n'`,
  parse(output) {
    const [native, ...lines] = linesOf(output);
    const inventory = new Map<string, string>();
    for (const [status = "", name = "", architecture, version = ""] of lines.map((line) => line.split(" "))) {
      if (status !== "installed" && !status.startsWith("triggers-")) continue;
      inventory.set(architecture === native || architecture === "all" ? name : `${name}:${architecture}`, version);
    }
    return [inventory];
  },
});

const candidateFact = defineFact<string | undefined>({
  describe: (name) => `look up ${name}`,
  // With no cache files, because a dry run writes nothing.
  ask: (names) => sh`LC_ALL=C apt-cache -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= policy -- ${names}`,
  parse(output, names) {
    const entries = output.toString().matchAll(/^(\S+):\n {2}Installed: .*\n {2}Candidate: (\d.*)/gm);
    const candidates = new Map(Array.from(entries, ([, name, version]) => [name, version]));
    return names.map((name) => candidates.get(name));
  },
});

/**
 * Tries again while a lock is held, because apt's own timeout covers only one of its locks. Errors go to a file:
 * a daemon that the package starts would hold a pipe open.
 */
function aptGet(words: readonly string[]): Command {
  return sh`export LC_ALL=C DEBIAN_FRONTEND=noninteractive APT_LISTCHANGES_FRONTEND=none APT_LISTBUGS_FRONTEND=none UCF_FORCE_CONFFOLD=1
    errors=$(mktemp) || exit
    trap 'rm -f "$errors"' EXIT
    waited=0
    until apt-get -q -y -o APT::Cmd::Pattern-Only=true ${words} >/dev/null 2>"$errors"; do
      if [ $waited -ge ${String(LOCK_WAIT_SECONDS)} ] || ! grep -Eq 'Could not get lock|lock was locked by' "$errors"; then
        failed=1; cat "$errors" >&2; break
      fi
      sleep 1; waited=$((waited + 1))
    done
    [ $waited = 0 ] || echo "Waited $waited s for another process to release a package lock."
    exit \${failed:-0}`;
}

export const apt: PackageManager = {
  inventory: inventoryFact(),
  candidate: candidateFact,
  // To apt-get install, a final hyphen means "remove".
  isName: (name) => /^[a-z\d][\w+.:-]*$/i.test(name) && !name.endsWith("-"),
  normalize: (name, architecture) =>
    name.replace(/:(.+)$/, (suffix, asked) => ([architecture, "all", "any"].includes(asked) ? "" : suffix)),
  refresh: () => aptGet(["update"]),
  install: (packages, { fromrepo, install_recommends: withRecommends }) =>
    aptGet([
      "-oDPkg::Options::=--force-confold",
      "-oDPkg::Options::=--force-confdef",
      ...(packages.some(({ version }) => version) ? ["--allow-downgrades"] : []),
      ...(withRecommends ? [] : ["--no-install-recommends"]),
      ...(fromrepo ? ["-t", fromrepo] : []),
      "install",
      ...packages.map(({ name, version }) => (version ? `${name}=${version}` : name)),
    ]),
  remove: (names) => aptGet(["remove", ...names]),
};
