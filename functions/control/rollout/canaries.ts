import { DiagnosticError } from "../../errors/diagnostic.ts";
import { withoutOwnGrains } from "../../hosts/host-session.ts";
import { isPaused } from "../../hosts/pauses.ts";
import { hostMatcher, nodegroupsOf, selectHosts, type TargetExpression } from "../../hosts/select-hosts.ts";
import type { Services } from "../../hosts/services.ts";
import { compileTarget } from "../../language/match/target.ts";
import type { Dict } from "../../language/values/value.ts";
import { needsOutside } from "../../modules/ext-pillar/outside.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { RolloutRecord } from "../../ports/records/project.ts";
import { CURRENT_REVISION } from "../../project/revision/revisions.ts";
import type { ProjectView } from "./plan.ts";

/** Throws if the compound target cannot be parsed. */
export function requireTarget(target: string, options: Dict): void {
  compileTarget(target, "compound", { nodegroups: nodegroupsOf(options) });
}

/** Chooses the profiles whose new VMs try a revision. As with canaries, there are none for a first or a current one. */
export async function chooseTrials({ revision }: ProjectView, { store }: Services): Promise<RolloutRecord["trials"]> {
  const current = await store.get(CURRENT_REVISION);
  const pooled = revision.profiles.usable.filter(({ pool }) => pool);
  if (!current || current.data.revision === revision.id || pooled.length === 0) return undefined;
  return pooled.map(({ name }) => ({ profile: name, status: "queued" }));
}

/** Such a target would leave every host unconfirmed, and so make the whole fleet a canary. */
async function refuseOutsidePillar(
  target: TargetExpression,
  unconfirmed: readonly HostRecord[],
  revision: ProjectView["revision"],
  services: Services,
): Promise<void> {
  const matches = hostMatcher(target, revision, services, {});
  for (const host of unconfirmed) {
    if (!(await matches(host).then(() => false, needsOutside))) continue;
    throw new DiagnosticError({
      code: "bad-target",
      cause: `The canary "${String(target.target)}" matches on pillar, and that of ${host.id} is rendered only when a job runs.`,
      fix: "Name the canaries by their IDs or their grains.",
    });
  }
}

/** Chooses the hosts that try a revision. There are none if no revision is current yet, or if this one already is. */
export async function chooseCanaries(
  target: string | undefined,
  { revision, hosts: listed }: ProjectView,
  services: Services,
): Promise<RolloutRecord["canary"]> {
  const { store, clock } = services;
  const current = await store.get(CURRENT_REVISION);
  if (target === undefined || !current || current.data.revision === revision.id) return undefined;
  // A host that was never reached is judged by its assigned grains. Otherwise one dead host would fail every trial.
  const candidates = listed.map((host) => ({ ...withoutOwnGrains(host), grains: host.grains ?? "{}" }));
  const compound = { target, targetType: "compound" };
  const { hosts, unconfirmed } = await selectHosts(compound, candidates, revision, services);
  await refuseOutsidePillar(
    compound,
    candidates.filter(({ id }) => unconfirmed.includes(id)),
    revision,
    services,
  );
  const stays = `Revision ${current.data.revision} stays current.`;
  if (hosts.length === 0)
    throw new DiagnosticError({ code: "no-match", cause: `No host matches the canary "${target}". ${stays}` });
  const chosen = new Set(hosts);
  const held = candidates.filter(({ id, vm }) => chosen.has(id) && vm?.awaitsValues).map(({ id }) => id);
  if (held.length > 0)
    throw new DiagnosticError({
      code: "canary-paused",
      cause: `A canary cannot try the revision while it awaits its grains and pillar: ${held.join(", ")}. ${stays}`,
      fix: "Give them with cloud.set_values, or name other hosts with --canary.",
    });
  const paused = candidates.filter((host) => chosen.has(host.id) && isPaused(host, clock.now())).map(({ id }) => id);
  if (paused.length === 0) return { target, hosts };
  throw new DiagnosticError({
    code: "canary-paused",
    cause: `A paused canary cannot try the revision: ${paused.join(", ")}. ${stays}`,
    fix: "Resume it with manage.resume, or name other hosts with --canary.",
  });
}
