import { stopOrchestration } from "../../functions/control/orchestrate/start.ts";
import { publishEvent } from "../../functions/events/events.ts";
import { TOPICS } from "../../functions/ports/bus.ts";
import { type Fixture, HOSTS, ROSTER } from "./fixture.ts";
import { checkHost, checkJobs, checkResults, stateRunsIn } from "./invariants.ts";
import { pushDuringStorm } from "./jobs-history.ts";
import { ModelHost } from "./model-host.ts";
import { type Stage, STORM_SECONDS } from "./stage.ts";
import { checkSteps, watchSteps } from "./step-invariants.ts";

/** A step that does work under its own ID and its run's, by which the rules know it among a host's deeds. */
const work = (id: string, target: string, more: string): string =>
  `${id}: {salt.function: [name: model.run, tgt: '${target}', arg: ['{{ pillar.run }} ${id}', {{ pillar.seconds }}], ${more}]}`;

/** `step-invariants.ts` knows the order of these steps. */
export const ORCHESTRATED = {
  ...ROSTER,
  "states/release.sls": `
states: {salt.state: [tgt: {{ pillar.first }}, highstate: True, pillar: {seconds: {{ pillar.seconds }}}]}
${work("database", "a", "require: [states]")}
${work("web", "[bc]", "batch: 1, parallel: True, require: [database]")}
${work("cache", "a", "parallel: True, retry: {attempts: 2, interval: 20, until: {{ pillar.until }}}, require: [database]")}
approval: {salt.wait_for_event: [name: approved, id_list: [{{ pillar.run }}], timeout: 400, require: [web, cache]]}
nested: {salt.runner: [name: state.orchestrate, mods: finish, pillar: {{ pillar | json }}, require: [approval]]}
${work("undo", "b", "onfail: [database]")}`,
  "states/finish.sls": work("finish", "c", "timeout: 30"),
};

/** Runs of one orchestration by messages, with pushes, events and stops, on hosts that lose their links and reboot. */
export async function playOrchestrations(stage: Stage, fixture: Fixture): Promise<void> {
  const { timeline } = stage;
  const hosts = new Map(HOSTS.map((id) => [id, new ModelHost(timeline)]));
  const machines = [...hosts.values()];
  const project = stage.deploy(fixture, ({ id }) => hosts.get(id));
  const { store } = project;
  watchSteps(store, stage);

  const runs: string[] = [];
  const ask = (): void => {
    const run = `r${runs.length}`;
    // Mishaps alone seldom make a step fail, or try again.
    const [first, until] = [timeline.chance(0.15) ? "nobody" : "a", timeline.chance(0.8)];
    const kwargs = { pillar: { run, first, until, seconds: timeline.oneOf([1, 1, 10, 40]) } };
    runs.push(run);
    const message = { requestId: run, function: "state.orchestrate", args: ["release"], kwargs };
    project.publish(TOPICS.jobs, JSON.stringify(message));
    // The approval may come before its step, in time, or never.
    const approve = (): Promise<void> => publishEvent(project.newServices(), { tag: "approved", data: { id: run } });
    for (const seconds of timeline.chance(0.85) ? [timeline.between(0, 200), timeline.between(200, 700)] : [])
      timeline.after(seconds, () => void approve().catch(() => {}));
  };
  ask();
  stage.during(1.5, ask);
  stage.during(0.4, () =>
    stopOrchestration(`request:${timeline.oneOf(runs)}`, "operator", project.newServices()).catch(() => {}),
  );
  pushDuringStorm(stage, project, fixture.revisions.slice(1));
  stage.during(2, () => (stage.count("link cuts"), timeline.oneOf(machines).cutLinks()));
  stage.during(0.4, () => (stage.count("reboots"), timeline.oneOf(machines).reboot(timeline.between(10, 400))));
  await timeline.runFor(STORM_SECONDS);
  await stage.calmUntil(() => project.isIdle && machines.every(({ isUp }) => isUp));

  checkJobs(store, stage);
  checkResults(store, hosts, stage.report);
  // A step that was stopped may leave a restart owed, which the histories of jobs follow up.
  for (const [id, host] of hosts) checkHost(id, host, stateRunsIn([store]), stage, false);
  checkSteps(runs, project, hosts, stage);
}
