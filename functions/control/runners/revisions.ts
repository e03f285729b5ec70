import { z } from "zod";
import { flag, integer, text } from "../../engine/arguments.ts";
import { DiagnosticError, usageError } from "../../errors/diagnostic.ts";
import type { Services } from "../../hosts/services.ts";
import { runsOf } from "../../jobs/history.ts";
import { dictFromPlain } from "../../language/values/plain.ts";
import { Dict } from "../../language/values/value.ts";
import type { RolloutRecord } from "../../ports/records/project.ts";
import { key, type Store } from "../../ports/store.ts";
import { CURRENT_REVISION } from "../../project/revision/revisions.ts";
import { advanceRollout, readJob } from "../rollout/advance.ts";
import { describeRef } from "../rollout/compare-remotes.ts";
import { compareRevisions } from "../rollout/compare.ts";
import { findRevision, rollBack, storedRevisions } from "../rollout/revisions.ts";
import { rolloutSummary } from "../rollout/summary.ts";
import { defineRunner, type Runner } from "./define.ts";

async function newestRollouts(store: Store, limit: number): Promise<RolloutRecord[]> {
  return (await store.query("rollouts", { orderBy: ["startedAt", "desc"], limit })).map(({ data }) => data);
}

const list = defineRunner("revisions.list", {
  summary: "The stored revisions, the last used first, and how many hosts have each.",
  args: z.object({}),
  async run(_args, services) {
    const { store, fleet } = services;
    const applied = (await fleet.hosts()).map((host) => host.applied?.revision);
    const current = await findRevision("current", services);
    const [latest] = await newestRollouts(store, 1);
    const roles = new Map([
      [(await store.get(CURRENT_REVISION))?.data.previous, "previous"],
      [latest?.status === "testing" ? latest.revision : undefined, "testing"],
      [current, "current"],
    ]);
    const rows = (await storedRevisions(store)).map(({ data: { revision, createdAt, files, commit, remotes } }) => ({
      revision,
      role: roles.get(revision) ?? "",
      created: createdAt.toISOString(),
      commit: commit?.id.slice(0, 10) ?? "",
      remotes: remotes && Object.fromEntries(remotes.map((remote) => [remote.use, describeRef(remote)])),
      files,
      hosts: applied.filter((id) => id === revision).length,
    }));
    return { value: rows.map(dictFromPlain) };
  },
});

const diff = defineRunner("revisions.diff", {
  summary: "What changed from OLD (default: previous) to NEW (default: current).",
  args: z.object({ old: text.default("previous"), new: text.default("current"), show_pillar: flag.default(false) }),
  verbatim: ["old", "new"],
  async run(args, services) {
    const { fleet, revisions } = services;
    const hosts = (await fleet.hosts()).map(({ id }) => id);
    const open = async (name: string) => revisions.get(await findRevision(name, services));
    const [old, next] = [await open(args.old), await open(args.new)];
    const changes = await compareRevisions(old, next, { showsPillar: args.show_pillar, hosts });
    return { value: dictFromPlain({ old: old.id, new: next.id, ...changes }) };
  },
});

const rollback = defineRunner("revisions.rollback", {
  summary: "Restores REVISION and its roster. With none, withdraws a trial, or else goes back one push.",
  args: z.object({ revision: text.optional() }),
  verbatim: ["revision"],
  async run({ revision }, services, { isLocal, user }) {
    if (isLocal)
      throw usageError("Local jobs apply the folder as it is, so there is nothing to roll back.", "Change the files.");
    const id = await rollBack(revision, user, services);
    return { value: rolloutSummary((await advanceRollout(id, services))!) };
  },
});

const listRollouts = defineRunner("rollouts.list", {
  summary: "The newest COUNT pushes and rollbacks, and how each ended.",
  args: z.object({ count: integer.pipe(z.number().min(1, "must be at least 1")).default(10) }),
  run: async ({ count }, { store }) => ({ value: (await newestRollouts(store, count)).map(rolloutSummary) }),
});

async function statuses(
  rollout: RolloutRecord,
  purpose: "canary" | "restore",
  services: Services,
): Promise<Dict | undefined> {
  const { job } = await readJob(rollout, purpose, services);
  return (
    job && new Dict((await runsOf(job.data, services.store)).map(([host, run]) => [host, run?.status ?? "waiting"]))
  );
}

const show = defineRunner("rollouts.show", {
  summary: "One rollout (default: the newest), and how each of its canaries did.",
  args: z.object({ id: text.optional() }),
  async run({ id }, services) {
    const { store } = services;
    const rollout = id ? (await store.get(key("rollouts", id)))?.data : (await newestRollouts(store, 1))[0];
    if (!rollout) {
      const cause = id ? `There is no rollout "${id}".` : "There has been no rollout.";
      throw new DiagnosticError({ code: "unknown-rollout", cause });
    }
    const [canaries, restored] = [
      await statuses(rollout, "canary", services),
      await statuses(rollout, "restore", services),
    ];
    return { value: new Dict([...rolloutSummary(rollout), ...Dict.of({ canaries, restored })]) };
  },
});

export const revisionRunners: Runner[] = [list, diff, rollback, listRollouts, show];
