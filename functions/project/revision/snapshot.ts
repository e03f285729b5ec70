import { existsSync } from "node:fs";
import type { Diagnostic } from "../../errors/diagnostic.ts";
import { mappingOption } from "../../language/sls/options.ts";
import { toStoredJson } from "../../language/values/stored-json.ts";
import { Dict } from "../../language/values/value.ts";
import { shownPath } from "../config-files.ts";
import { type Config, SALT_ROOTS } from "../config.ts";
import { readProfiles } from "../profiles/profile.ts";
import { readReactors } from "../reactors.ts";
import type { Roster } from "../roster/entry.ts";
import type { RevisionSource } from "./revision-store.ts";
import { scanRoots } from "./scan-roots.ts";
import { servingRules } from "./serving-rules.ts";
import { scanSources } from "./source-folders.ts";

/** Looks at a project's folders, and says what a revision of them would hold. */
export function snapshot(config: Config, roster?: Roster): { source: RevisionSource; warnings: Diagnostic[] } {
  const states = scanRoots(config.fileRoots, process.cwd(), servingRules(config.master));
  const pillar = scanRoots(config.pillarRoots, process.cwd());
  const sources = scanSources(config);
  const forHosts = mappingOption(config.master.entries, "ssh_minion_opts");
  return {
    source: {
      states: states.tree,
      pillar: pillar.tree,
      sources: sources.tree,
      options: withGroups(config.options, roster),
      hostOptions: (roster?.entries ?? []).flatMap(({ id, options }) =>
        options.size > 0 ? [[id, toStoredJson(options)] as const] : [],
      ),
      unlistedOptions: forHosts.size > 0 ? toStoredJson(forHosts) : undefined,
      settings: config.settings,
      profiles: readProfiles(config.folder, config.project),
      reactors: readReactors(config.reactorRules, config.folder, states.tree),
    },
    warnings: [...missingRoots(config), ...states.warnings, ...pillar.warnings, ...sources.warnings],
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

function withGroups(options: Dict, roster: Roster | undefined): Dict {
  if (!roster?.groups.size) return options;
  const configured = options.get("ssh_list_nodegroups");
  return new Dict(options).set(
    "ssh_list_nodegroups",
    new Dict([...roster.groups, ...(configured instanceof Dict ? configured : [])]),
  );
}
