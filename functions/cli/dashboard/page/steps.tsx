import type { JSX } from "preact";
import type { OrchestrationReport } from "../../../control/status/orchestrations.ts";
import { stepNote, stepStatus } from "../../output/steps.ts";
import { linkTo } from "./address.ts";
import type { Sent } from "./data.ts";
import { Badge, JobLink, Table, took, When } from "./parts.tsx";

type Orchestration = Sent<OrchestrationReport>;

export const nameOf = ({ files, isDryRun }: Orchestration): string => files.join(", ") + (isDryRun ? " (dry run)" : "");

export function Steps({ of }: { of: Orchestration }): JSX.Element {
  const unplanned = of.hasMistakes
    ? `It did not compile. To see why: seaspray run jobs.lookup_jid ${of.jid}`
    : of.waitsFor && `It waits for ${of.waitsFor}.`;
  return (
    <Table
      rows={of.steps}
      empty={unplanned ?? "It has no steps yet."}
      columns={{
        Step: ({ id, name }) => (
          <>
            <strong>{id}</strong> {name !== id && <span class="muted">{name}</span>}
          </>
        ),
        Function: (step) => step.function,
        Status: (step) => <Badge status={stepStatus(step)} />,
        Job: ({ jobs, requests }) => [
          ...jobs.map(({ jid }) => (
            <div>
              <JobLink jid={jid} />
            </div>
          )),
          requests.length > 0 && <a href={linkTo("provisioning")}>VMs</a>,
        ],
        Took: ({ startedAt, finishedAt }) => startedAt && <div class="why">{took({ startedAt, finishedAt })}</div>,
        Note: (step) => <div class="note">{stepNote(step)}</div>,
      }}
    />
  );
}

/** Lists the orchestrations that need watching, with the steps that are running or have failed. */
export function Orchestrations({ all }: { all: Orchestration[] }): JSX.Element | null {
  if (all.length === 0) return null;
  return (
    <Table
      rows={all}
      empty=""
      columns={{
        Orchestration: (run) => <JobLink jid={run.jid}>{nameOf(run) || run.jid}</JobLink>,
        Status: ({ status }) => <Badge status={status} />,
        Started: ({ createdAt }) => <When time={createdAt} />,
        Steps: ({ steps }) => steps.length > 0 && `${steps.filter(isOver).length} of ${steps.length}`,
        Note: (run) => <div class="note">{noteOn(run)}</div>,
      }}
    />
  );
}

const isOver = ({ status }: Orchestration["steps"][number]): boolean => status !== "running" && status !== "not-begun";

function noteOn({ steps, waitsFor, hasMistakes }: Orchestration): string {
  if (hasMistakes) return "It did not compile.";
  if (waitsFor) return `It waits for ${waitsFor}.`;
  return steps
    .filter(({ status }) => status === "running" || status === "failed")
    .map((step) => `${step.id}: ${step.status === "failed" ? "failed" : stepNote(step)}`)
    .join("; ");
}
