import { type Layer, layeredTree } from "../../language/sls/layered-tree.ts";
import { mergeInto } from "../../language/sls/merge.ts";
import { flagOption, textOption } from "../../language/sls/options.ts";
import { compilePillar } from "../../language/sls/pillar.ts";
import { type PillarRemote, pillarRemotes, pillarSourceName } from "../../language/sls/settings/git-remotes.ts";
import type { FileTree } from "../../ports/file-tree.ts";
import { DiagnosticError, Dict } from "../api.ts";
import type { PillarSource } from "./sources.ts";

/**
 * Each remote is a pillar tree of one environment, with its own top file. Its files were fetched when the revision was
 * made, so this reaches nothing outside it.
 */
export const gitPillar: PillarSource = async (given, _pillar, context) => {
  const { options } = await context.renderInputs();
  const pillarenv = textOption(options, "pillarenv");
  const asked = pillarenv ?? textOption(options, "saltenv");
  const remotes = pillarRemotes(given, options).map((remote) => ({ remote, ...choose(remote, asked, options) }));
  const { sources } = context.session.revision;
  const pillar = new Dict();
  for (const own of remotes) {
    const { environment } = own;
    // A remote with a mountpoint only lends its files to the others.
    if (own.remote.mountpoint !== "" || (pillarenv !== undefined && environment !== pillarenv)) continue;
    const others = flagOption(options, "git_pillar_includes", true)
      ? remotes.filter((other) => other !== own && other.environment === environment)
      : [];
    const layers = [own, ...others].map(({ remote, ref }) => layerOf(remote, ref, sources));
    const files = layeredTree([environment], (name) => (name === environment ? layers : []));
    const inner = await context.withPillarTree!(files, new Dict(options).set("saltenv", environment));
    mergeInto(pillar, await compilePillar(await inner.renderInputs()), {
      strategy: textOption(options, "pillar_source_merging_strategy"),
      mergeLists: flagOption(options, "pillar_merge_lists"),
    });
  }
  return pillar;
};

/** Chooses a remote's ref for a run that asks for an environment, and the environment that the remote then stands for. */
function choose(remote: PillarRemote, asked: string | undefined, options: Dict): { ref: string; environment: string } {
  const { branch, base, allSaltenvs, environment } = remote;
  if (branch === "__env__" && allSaltenvs !== undefined) return { ref: allSaltenvs, environment: asked ?? "base" };
  const ref = branch !== "__env__" ? branch : asked === undefined || asked === "base" ? base : asked;
  if (environment !== "__env__") return { ref, environment: environment ?? (ref === base ? "base" : ref) };
  return { ref, environment: asked ?? textOption(options, "git_pillar_base") ?? "master" };
}

/** Salt goes on without a remote that lacks the branch, which would leave states to run on part of their pillar. */
function layerOf(remote: PillarRemote, ref: string, sources: FileTree): Layer {
  const names = [ref, remote.fallback ?? ref].map((candidate) => pillarSourceName(remote, candidate));
  const name = names.find((candidate) => sources.environments.includes(candidate));
  if (name !== undefined && sources.paths(name).length > 0) return [sources, name];
  const lack = name === undefined ? `branch or tag "${ref}"` : `file in "${remote.root || "."}" for "${ref}"`;
  throw new DiagnosticError({
    code: "missing-ref",
    cause: `The pillar remote ${remote.label} has no ${lack}.`,
    fix: name === undefined ? 'Push that branch, or give the remote a "fallback".' : "Correct its root.",
  });
}
