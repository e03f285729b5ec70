import type { JSX } from "preact";
import type { Data } from "./data.ts";
import { Badge, JobLink, Revision, Table, When } from "./parts.tsx";

/** These options are not shown: the table has columns for them, or they have their usual value. */
const USUAL_OPTIONS = new Set(["name", "function", "enabled true", "jid_include true", "maxrunning 1"]);

function optionsText(json: string): string {
  const options = Object.entries(JSON.parse(json) as object).map(
    ([name, value]) => [name, JSON.stringify(value)] as const,
  );
  return options
    .filter(([name, value]) => !USUAL_OPTIONS.has(name) && !USUAL_OPTIONS.has(`${name} ${value}`))
    .map((option) => option.join("="))
    .join(" ");
}

export function Schedules({ data }: { data: Data<"schedules"> }): JSX.Element {
  return (
    <>
      <h1>Schedules</h1>
      <h2>Next runs</h2>
      <Table
        rows={data.nextRuns}
        empty="Nothing is due to run."
        columns={{
          Name: (run) => run.name,
          Function: (run) => run.function,
          Hosts: (run) => run.hosts || "none: the master's",
          Due: (run) => <When time={run.at} />,
        }}
      />
      <h2>Added by command</h2>
      <Table
        rows={data.added}
        empty="None. Schedules from pillar, states and master are only among the next runs."
        columns={{
          Name: (schedule) => schedule.name,
          Function: (schedule) => schedule.function,
          Target: ({ target, excluded }) => (
            <>
              <code>{target}</code>
              {excluded.length > 0 && `, but not ${excluded.join(", ")}`}
            </>
          ),
          Options: (schedule) => <code>{optionsText(schedule.options)}</code>,
          Status: ({ isOn }) => <Badge status={isOn ? "ok" : "paused"}>{isOn ? "on" : "off"}</Badge>,
        }}
      />
    </>
  );
}

export function Revisions({ data }: { data: Data<"revisions"> }): JSX.Element {
  return (
    <>
      <h1>Revisions</h1>
      <h2>Rollouts</h2>
      <Table
        rows={data.rollouts}
        empty="Nothing has been pushed. A local project applies its folder as it is."
        columns={{
          Revision: (rollout) => <Revision id={rollout.revision} />,
          Status: (rollout) => <Badge status={rollout.status} />,
          Began: ({ kind, user, startedAt }) => (
            <>
              <When time={startedAt} />, a {kind} by {user}
            </>
          ),
          Canaries: ({ canary, jid }) => (jid ? <JobLink jid={jid}>{canary?.target}</JobLink> : canary?.target),
          Why: ({ cause, restoreJid }) => (
            <>
              {cause} <JobLink jid={restoreJid}>Restoring the canaries</JobLink>
            </>
          ),
        }}
      />
      <h2>Stored revisions</h2>
      <Table
        rows={data.revisions}
        empty="There are none."
        columns={{
          Revision: ({ revision }) => (
            <>
              <Revision id={revision} /> {revision === data.current && <Badge status="ok">current</Badge>}
            </>
          ),
          "Last applied on": ({ hosts }) => `${hosts} host(s)`,
          Files: (revision) => revision.files,
          Made: (revision) => <When time={revision.createdAt} />,
        }}
      />
    </>
  );
}
