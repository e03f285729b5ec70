import { matchesGlob } from "../../language/match/glob.ts";
import { configValue, flagOption, textsOf } from "../../language/sls/options.ts";
import type { HonouredSetting } from "../../language/sls/settings/table.ts";
import { mentions } from "../../language/sls/tree.ts";
import { askHost, type CallContext, defineFact, type Dict, fail, sh } from "../api.ts";
import { GRAINS_FILE } from "../grains/detect.ts";
import { PillarError } from "../loader/host-pillar.ts";
import { TreePython } from "../python/tree-python.ts";

const LISTS: HonouredSetting[] = ["cmd_blacklist_glob", "cmd_whitelist_glob"];

const mentionsListsFact = defineFact<boolean>({
  describe: () => `read ${GRAINS_FILE}`,
  isTame: true,
  ask: () => sh`! { [ -f ${GRAINS_FILE} ] && grep -qs list_glob ${GRAINS_FILE}; } || printf y`,
  parse: (output) => [output.length > 0],
});

/**
 * Asks whether the grains file mentions the lists, which is much less work for the host than finding all its grains.
 */
async function fileMayHaveLists(context: CallContext): Promise<boolean> {
  return context.session.trustHostGrains !== false && askHost(context, mentionsListsFact());
}

/** Gives the pillar if a source or Python may have put a list in it. As in Salt, pillar that fails has none. */
async function computedPillar(context: CallContext): Promise<Dict> {
  const { revision, assignedPillar } = context.session;
  const python = await TreePython.ofMaster(revision);
  const isInPython = python.files.some(({ source }) => source.includes("list_glob"));
  if (!isInPython && !flagOption(revision.options, "ext_pillar")) return assignedPillar;
  return context.pillar().catch((error: unknown) => {
    if (error instanceof PillarError) return assignedPillar;
    throw error;
  });
}

/**
 * Refuses a command that `cmd_blacklist_glob` or `cmd_whitelist_glob` bars. As in Salt, the lists bind a call from
 * outside, and not the states, guards and templates of the tree.
 */
export async function requirePermitted(command: string | readonly string[], context: CallContext): Promise<void> {
  if (context.from) return;
  const { revision, assignedGrains } = context.session;
  // Pillar is rendered only if it mentions the lists. Rendering costs a round trip for grains, and a command must work
  // while pillar is broken.
  const mayHaveList = (await mentions(revision.pillar, "list_glob")) || (await mentions(revision.sources, "list_glob"));
  const pillar = mayHaveList ? await context.pillar() : await computedPillar(context);
  const grains = (await fileMayHaveLists(context)) ? await context.grains() : assignedGrains;
  const [barred = [], allowed = []] = LISTS.map((name) => textsOf(configValue(name, revision.options, grains, pillar)));
  const line = [command].flat().join(" ");
  const matches = (glob: string): boolean => matchesGlob(glob, line);
  if (barred.some(matches)) fail(`The shell command "${line}" is not permitted`, "It matches cmd_blacklist_glob.");
  if (allowed.length > 0 && !allowed.some(matches))
    fail(`The shell command "${line}" is not permitted`, "It matches nothing in cmd_whitelist_glob.");
}
