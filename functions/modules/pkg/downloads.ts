import { isEqual } from "es-toolkit";
import {
  type Command,
  defineFact,
  defineFunction,
  defineState,
  Dict,
  type Fact,
  type FactReader,
  fail,
  linesOf,
  type Plan,
  proberOf,
  READS,
  refusedAtApply,
  sh,
  unchanged,
  z,
} from "../api.ts";
import { apt } from "./apt.ts";
import { dnfOrYum, VERSION_FORMAT } from "./dnf.ts";
import type { PackageManager, PackageTarget } from "./manager.ts";
import {
  installArguments,
  LATEST,
  managerOf,
  namesOf,
  type Package,
  packageArguments,
  packagesOf,
  type Survey,
  survey,
  UNSUPPORTED,
} from "./packages.ts";
import { afterPreparing, refreshing, sentences, withEnvironment, withReplies } from "./reports.ts";
import { obstacleTo, type Policy, rulesOf, targetFor } from "./targets.ts";
import { fits } from "./versions.ts";

/** A package file in the package manager's cache. */
export interface Download {
  name: string;
  architecture: string;
  version: string;
  size: bigint;
  time: bigint;
  path: string;
}

/** `describe` prints the name, the architecture and the version of "$file". One that it cannot read is not whole yet. */
const defineCacheFact = (folders: readonly string[], pattern: string, describe: Command): Fact<Download[]> =>
  defineFact<Download[]>({
    describe: () => "list the downloaded packages",
    skipsRecheck: true,
    ask: () => sh`files=$(for folder in ${folders}; do
        [ ! -d "$folder" ] || find -H "$folder" -name partial -prune -o -type f -name ${pattern} -print || exit
      done) || exit
      [ -z "$files" ] || printf '%s\n' "$files" | while IFS= read -r file; do
        ! about=$(${describe} 2>/dev/null) || printf '%s %s\n' "$about" "$(stat -c '%s %Z %n' "$file")"
      done`,
    parse: (output) => [
      linesOf(output).map((line) => {
        const [name = "", architecture = "", version = "", size = "", time = "", ...path] = line.split(" ");
        return { name, architecture, version, size: BigInt(size), time: BigInt(time), path: path.join(" ") };
      }),
    ],
  })();

const CACHES = new Map([
  [
    apt,
    defineCacheFact(
      ["/var/cache/apt"],
      "*.deb",
      sh`dpkg-deb --show --showformat '\${Package} :\${Architecture} \${Version}' "$file"`,
    ),
  ],
  [
    dnfOrYum,
    defineCacheFact(
      ["/var/cache/dnf", "/var/cache/libdnf5", "/var/cache/yum"],
      "*.rpm",
      sh`rpm -qp --nosignature --queryformat ${`%{NAME} .%{ARCH} ${VERSION_FORMAT}`} "$file"`,
    ),
  ],
]);

export const downloadsOf = (manager: PackageManager, host: FactReader): Promise<Download[]> =>
  host.read(CACHES.get(manager) ?? fail("This host's package manager keeps no downloads."));

/** Shapes the downloads as Salt does: by name, and then by version. */
function described(downloads: readonly Download[]): Dict {
  const byName = new Dict();
  for (const { name, version, path, size, time } of downloads) {
    const created = new Date(Number(time) * 1000).toISOString().slice(0, 19);
    const versions = (byName.get(name) as Dict | undefined) ?? new Dict();
    versions.set(version, Dict.of({ path, size, creation_date_time_t: time, creation_date_time: created }));
    byName.set(name, versions);
  }
  return byName;
}

export function downloadChanges(before: readonly Download[], after: readonly Download[]): Dict {
  const added = new Set(namesOf(after.filter((one) => !before.some((old) => isEqual(old, one)))));
  const [was, is] = [described(before), described(after)];
  return new Dict(Array.from(added, (name) => [name, Dict.of({ old: was.get(name) ?? "", new: is.get(name) })]));
}

export const listDownloaded = defineFunction("pkg.list_downloaded", {
  ...READS,
  summary: "The package files in the package manager's cache, by name and version.",
  args: z.object({}),
  run: async (_args, context) => described(await downloadsOf(managerOf(await context.grains()), proberOf(context))),
});

function isAmong({ name, version }: Package, downloads: readonly Download[], found: Survey, policy: Policy): boolean {
  return downloads.some(
    (one) =>
      [one.name, one.name + one.architecture].includes(name) &&
      version !== LATEST &&
      fits(version, one.version, rulesOf(policy, found.manager)),
  );
}

export const downloaded = defineState("pkg.downloaded", {
  summary: "Keeps packages in the package manager's cache, without installing them.",
  args: z.object({ ...packageArguments.shape, ...installArguments.omit({ update_holds: true }).shape }),
  unsupported: UNSUPPORTED.filter((name) => !name.startsWith("download")),
  async probe(args, host) {
    const found = await survey(packagesOf(args), host, args);
    const before = await downloadsOf(found.manager, host);
    const missing = found.packages.filter((one) => !isAmong(one, before, found, args));
    const refresh = missing.length > 0 ? refreshing(args, found.manager, await host.turn()) : [];
    return { ...found, packages: missing, before, refresh };
  },
  plan: (args, found) => afterPreparing(found.refresh, (host) => planDownload(args, found, host)),
});

async function planDownload(policy: Policy, found: Survey & { before: Download[] }, host: FactReader): Promise<Plan> {
  const { manager, packages, before, inventory } = found;
  // The version is chosen as if the package were not installed, since one that is may still be wanted in the cache.
  const choices = await Promise.all(
    packages.map((wanted) => targetFor(wanted, { ...found, inventory: new Map() }, policy, host)),
  );
  const obstacles = packages.map((wanted, index) => choices[index] && obstacleTo(choices[index], wanted));
  const targets = choices
    .filter((target) => target !== undefined)
    .filter((target) => !isAmong(target, before, found, policy) || !target.version)
    .map((target): PackageTarget => {
      const installed = inventory.get(target.name)?.split(",").at(-1);
      const order = installed && target.version ? manager.compare(target.version, installed) : 1;
      return { ...target, change: order > 0 ? "install" : order < 0 ? "downgrade" : "reinstall" };
    });
  if (targets.length === 0) return unchanged("All specified packages are already downloaded");
  const names = namesOf(targets).join(", ");
  return refusedAtApply(sentences(obstacles, " "), {
    actions: [withEnvironment(manager.install(targets, { ...policy, downloadonly: true }), policy)],
    preview: () => ({ result: null, comment: `The following packages would be downloaded: ${names}` }),
    async conclude(replies, later) {
      const after = await downloadsOf(manager, later);
      const failed = namesOf(targets.filter((target) => !isAmong(target, after, found, policy))).join(", ");
      const comment = failed ? `The following packages failed to download: ${failed}` : `Packages downloaded: ${names}`;
      return withReplies({ result: !failed, comment, changes: downloadChanges(before, after) }, replies, "downloading");
    },
  });
}
