import { existsSync } from "node:fs";
import type { Diagnostic } from "../../errors/diagnostic.ts";
import { mappingOption } from "../../language/sls/options.ts";
import { toStoredJson } from "../../language/values/stored-json.ts";
import { Dict } from "../../language/values/value.ts";
import { shownPath } from "../config-files.ts";
import { type Config, SALT_ROOTS } from "../config.ts";
import type { FetchedFiles } from "../git/fetcher.ts";
import { readProfiles } from "../profiles/profile.ts";
import { readReactors, type ServedFile } from "../reactors.ts";
import type { Roster } from "../roster/entry.ts";
import type { Listing } from "./index-tree.ts";
import type { GitSource, RevisionSource } from "./revision-store.ts";
import { type ScannedFile, scanRoots } from "./scan-roots.ts";
import { servingRules } from "./serving-rules.ts";
import { rootFolders, scanSources } from "./source-folders.ts";

/** Looks at a project's folders, and says what a revision of them would hold. `fetched` is what `Remotes` has read. */
export function snapshot(
  config: Config,
  roster?: Roster,
  fetched?: FetchedFiles,
): { source: RevisionSource; warnings: Diagnostic[] } {
  const states = scanRoots(config.fileRoots, process.cwd(), servingRules(config.master));
  const pillar = scanRoots(config.pillarRoots, process.cwd());
  const sources = scanSources(config);
  const forHosts = mappingOption(config.master.entries, "ssh_minion_opts");
  return {
    source: {
      states: states.tree,
      pillar: pillar.tree,
      sources: sources.tree,
      git: fetched?.git,
      roots: { origin: process.cwd(), folders: rootFolders(config) },
      options: withGroups(config.options, roster),
      hostOptions: (roster?.entries ?? []).flatMap(({ id, options }) =>
        options.size > 0 ? [[id, toStoredJson(options)] as const] : [],
      ),
      unlistedOptions: forHosts.size > 0 ? toStoredJson(forHosts) : undefined,
      settings: config.settings,
      profiles: readProfiles(config.folder, config.project),
      reactors: readReactors(config.reactorRules, config.folder, (environment) =>
        servedFiles(environment, states.tree, fetched?.git),
      ),
    },
    warnings: [
      ...missingRoots(config),
      ...states.warnings,
      ...pillar.warnings,
      ...sources.warnings,
      ...(fetched?.warnings ?? []),
    ],
  };
}

/**
 * Warns of roots that do not exist. A typo in `pillar_roots` would otherwise silently apply states with empty pillar.
 */
function missingRoots({ fileRoots, pillarRoots }: Config): Diagnostic[] {
  const named = [...fileRoots.values(), ...pillarRoots.values()]
    .flat()
    .filter((root) => !Object.values(SALT_ROOTS).includes(root));
  return named
    .filter((root) => !existsSync(root))
    .map((root) => ({
      code: "missing-root",
      at: { file: shownPath(root) },
      cause: "This root does not exist, so it adds nothing to the tree.",
    }));
}

/** Lists the state files of an environment, with those that win first. */
function servedFiles(environment: string, roots: Listing<ScannedFile>, git?: GitSource): ServedFile[] {
  const own = roots.files.filter((file) => file.environment === environment);
  if (!git) return own;
  const fetched = git.trees.blobsOf(environment).map(({ blob, ...file }) => ({ ...file, ...git.blobs[blob]! }));
  return git.trees.listing.beforeRoots ? [...fetched, ...own] : [...own, ...fetched];
}

function withGroups(options: Dict, roster: Roster | undefined): Dict {
  if (!roster?.groups.size) return options;
  const configured = options.get("ssh_list_nodegroups");
  return new Dict(options).set(
    "ssh_list_nodegroups",
    new Dict([...roster.groups, ...(configured instanceof Dict ? configured : [])]),
  );
}
