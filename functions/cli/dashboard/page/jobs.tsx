import type { JSX } from "preact";
import type { StateView } from "../job-views.ts";
import { linkTo } from "./address.ts";
import type { Data } from "./data.ts";
import { Badge, countsText, duration, Facts, JobLink, Revision, Table, took, When } from "./parts.tsx";
import { nameOf, Steps } from "./steps.tsx";

type Job = Data<"jobs">["jobs"][number];

/** A runner has no hosts, and is known by its files. */
const isRunner = (job: Job): boolean => job.function.startsWith("runner.");

const starterOf = ({ origin, schedule, user }: Job): string =>
  schedule ? `schedule ${schedule}` : origin === "command" ? user : origin;

const progressOf = ({ status, createdAt, finishedAt }: Job): JSX.Element | string =>
  status === "running" ? <Badge status="running" /> : took({ startedAt: createdAt, finishedAt });

export function Jobs({ data }: { data: Data<"jobs"> }): JSX.Element {
  return (
    <>
      <h1>Jobs</h1>
      <Table
        rows={data.jobs}
        empty="No job has run yet."
        columns={{
          Function: (job) => <JobLink jid={job.jid}>{job.function}</JobLink>,
          Target: (job) => (
            <div class="why">
              <code>{isRunner(job) ? job.arguments : String(job.target)}</code>
            </div>
          ),
          Hosts: (job) => !isRunner(job) && job.hosts,
          "Started by": starterOf,
          Started: (job) => <When time={job.createdAt} />,
          Took: progressOf,
        }}
      />
      {data.older && (
        <nav class="pages">
          <a href={linkTo("jobs", { before: data.older })}>Older</a>
        </nav>
      )}
    </>
  );
}

export function Job({ data }: { data: Data<"job"> }): JSX.Element {
  const { orchestration } = data;
  const facts = {
    "Step of": data.parent && <JobLink jid={data.parent} />,
    "Started by": starterOf(data),
    Started: <When time={data.createdAt} />,
    Took: progressOf(data),
    Revision: <Revision id={data.revision} />,
  };
  if (orchestration) {
    return (
      <>
        <div class="title">
          <h1>
            {data.function.replace("runner.", "")} {nameOf(orchestration)}
          </h1>
          <Badge status={orchestration.status} />
        </div>
        <Facts of={{ Job: <code>{data.jid}</code>, ...facts, Took: data.finishedAt && facts.Took }} />
        <Steps of={orchestration} />
      </>
    );
  }
  return (
    <>
      <h1>
        {data.function} on {data.hosts} host(s)
      </h1>
      <Facts
        of={{
          Job: <code>{data.jid}</code>,
          Target: <code>{String(data.target)}</code>,
          Arguments: data.arguments !== "[]" && <code>{data.arguments}</code>,
          ...facts,
          "Yet to start": data.waiting.join(", "),
        }}
      />
      <Table
        rows={data.runs}
        empty="No host has started."
        columns={{
          Host: ({ host }) => <a href={linkTo("run", { jid: data.jid, host })}>{host}</a>,
          Result: (run) => <Badge status={run.result} />,
          States: (run) => countsText(run.states),
          Took: took,
        }}
      />
    </>
  );
}

export function Run({ data }: { data: Data<"run"> }): JSX.Element {
  const { stateResults: states } = data;
  const longest = states?.reduce((most, { milliseconds = 0 }) => Math.max(most, milliseconds), 1);
  return (
    <>
      <div class="title">
        <h1>
          {data.function} on <a href={linkTo("host", { id: data.host })}>{data.host}</a>
        </h1>
        <Badge status={data.result} />
      </div>
      <Facts
        of={{
          Job: <JobLink jid={data.jid} />,
          Started: <When time={data.startedAt} />,
          Took: took(data),
          States: countsText(data.states),
          Connections: data.attempt > 1 && data.attempt,
          Cause: data.cause,
          Note: data.cut && "Long output was cut when it was stored.",
        }}
      />
      {states && (
        <div class="card">
          {states.map((state) => (
            <State state={state} longest={longest!} />
          ))}
        </div>
      )}
      {data.text !== undefined && <pre class="card">{data.text}</pre>}
      {!states && data.text === undefined && data.finishedAt && (
        <p class="muted">The return is not shown: it may hold pillar, or was not kept.</p>
      )}
    </>
  );
}

function State({ state, longest }: { state: StateView; longest: number }): JSX.Element {
  const { milliseconds = 0 } = state;
  return (
    <details class="state" open={state.result !== "ok"}>
      <summary>
        <Badge status={state.result}>{state.result === "drifted" ? "would change" : state.result}</Badge>
        <strong>{state.id}</strong>
        <span class="muted">
          {state.function}
          {state.sls && ` in ${state.sls}`}
        </span>
        <span class="bar" aria-hidden="true">
          <i style={{ width: `${(100 * milliseconds) / longest}%` }} />
        </span>
        <span class="number">{duration(milliseconds)}</span>
      </summary>
      {state.comment && <pre>{state.comment}</pre>}
      {state.diff && (
        <pre class="inset">
          {state.diff
            .trimEnd()
            .split("\n")
            .map((line) => (
              <div class={toneOfLine(line)}>{line}</div>
            ))}
        </pre>
      )}
      {state.changes && <pre class="inset">{state.changes}</pre>}
    </details>
  );
}

const toneOfLine = (line: string): string | undefined =>
  /^(\+\+\+|---|@@)/.test(line) ? "muted" : { "+": "good", "-": "bad" }[line.charAt(0)];
