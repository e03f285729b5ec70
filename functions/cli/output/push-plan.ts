import { describeCommit } from "../../control/rollout/order.ts";
import type { PushPlan } from "../../control/rollout/plan.ts";

export function describePlan(plan: PushPlan, project: string): string[] {
  const { against, commit, remotes, files, settings, roster, affected, doubts } = plan;
  const listing = (title: string, names: readonly string[]): string[] =>
    names.length > 0 ? [`${title}: ${names.join(", ")}`] : [];
  const changes = [
    ...(remotes ? ["Git remotes:", ...Object.entries(remotes).map(([use, change]) => `  ${use}: ${change}`)] : []),
    ...Object.entries({
      States: files.states,
      Pillar: files.pillar,
      "Pillar sources": files.sources,
      Reactors: files.reactors,
    }).flatMap(([title, byPath]) => {
      const lines = Object.entries(byPath).map(([path, change]) => `  ${change.padEnd(7)}  ${path}`);
      return lines.length > 0 ? [`${title}:`, ...lines] : [];
    }),
    ...listing("Settings that change", settings),
    ...listing("Hosts added", roster.added),
    ...listing("Hosts removed", roster.removed),
    ...listing("Hosts whose login or assigned grains change", roster.changed),
    ...listing("Hosts whose states would change", affected.states),
    ...listing("Hosts whose pillar would change", affected.pillar),
    ...listing("Hosts whose states may change, which only a run can tell", affected.unknown),
  ];
  const assumed = affected.assumed.length;
  return [
    `Plan for ${project}${commit ? `, from ${describeCommit(commit)}` : ""}${against ? `, against revision ${against}` : ""}:`,
    ...[
      ...(changes.length > 0 ? changes : ["No file, setting or host changes."]),
      ...(assumed > 0 ? [`Grains were assumed for ${assumed} host(s), whose own have not been read yet.`] : []),
      ...doubts,
    ].map((line) => `  ${line}`),
  ];
}

/** Gives the plan as `--out` prints it. */
export function planSummary({ against, commit, remotes, files, settings, roster, affected, doubts }: PushPlan): object {
  return {
    against,
    commit: commit?.id,
    dirty: commit?.dirty,
    remotes,
    files,
    settings,
    hosts: {
      ...roster,
      states_change: affected.states,
      pillar_changes: affected.pillar,
      may_change: affected.unknown,
      grains_assumed: affected.assumed,
    },
    doubts,
  };
}
