import type { ComponentChildren, JSX } from "preact";
import type { HostStatus, Result } from "../../../ports/records/health.ts";
import type { StateCounts } from "../../../ports/records/jobs.ts";
import { linkTo } from "./address.ts";

type Tone = "bad" | "warn" | "change" | "good" | "quiet";

/** Each status has a sign as well as a colour. */
const MARKS: Record<Result | HostStatus, [sign: string, tone: Tone]> = {
  failed: ["✕", "bad"],
  interrupted: ["!", "bad"],
  unreachable: ["?", "bad"],
  stale: ["…", "bad"],
  flapping: ["↻", "warn"],
  drifted: ["≠", "warn"],
  changed: ["+", "change"],
  ok: ["✓", "good"],
  paused: ["‖", "quiet"],
  running: ["▸", "change"],
  expired: ["–", "quiet"],
  halted: ["–", "quiet"],
  superseded: ["–", "quiet"],
  skipped: ["–", "quiet"],
  unmatched: ["–", "quiet"],
};

/** The statuses of jobs, steps, rollouts and VMs borrow the mark of the nearest result. */
const LIKE: Record<string, Result> = {
  testing: "running",
  queued: "running",
  withdrawn: "failed",
  refused: "failed",
  replaced: "skipped",
  gone: "skipped",
  stopping: "running",
  stopped: "interrupted",
  "not begun": "skipped",
  "would change": "drifted",
};

export function markOf(status: string): [sign: string, tone: Tone] {
  return MARKS[LIKE[status] ?? (status as Result)] ?? MARKS.ok;
}

export function Badge({ status, children }: { status: string; children?: ComponentChildren }): JSX.Element {
  const [sign, tone] = markOf(status);
  return (
    <span class={`badge ${tone}`}>
      <span aria-hidden="true">{sign}</span> {children ?? status}
    </span>
  );
}

export function duration(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  const seconds = milliseconds / 1000;
  if (seconds < 90) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export function took({ startedAt, finishedAt }: { startedAt: string; finishedAt?: string }): string {
  return finishedAt ? duration(Date.parse(finishedAt) - Date.parse(startedAt)) : "";
}

export function When({ time }: { time?: string }): JSX.Element | null {
  if (!time) return null;
  const ahead = Date.parse(time) - Date.now();
  const span = Math.abs(ahead) < 10_000 ? `${Math.ceil(Math.abs(ahead) / 1000)} s` : duration(Math.abs(ahead));
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {ahead > 0 ? `in ${span}` : `${span} ago`}
    </time>
  );
}

export function Revision({ id }: { id?: string }): JSX.Element {
  return <code title={id}>{id?.slice(0, 8)}</code>;
}

export function JobLink({ jid, children }: { jid?: string; children?: ComponentChildren }): JSX.Element | null {
  return jid ? <a href={linkTo("job", { jid })}>{children ?? jid}</a> : null;
}

export function countsText(states?: StateCounts): string {
  if (!states) return "";
  const { total, failed, changed, pending } = states;
  const parts = [
    failed && `${failed} failed`,
    changed && `${changed} changed`,
    pending && `${pending} would change`,
  ].filter(Boolean);
  return parts.length > 0 ? `${parts.join(", ")} of ${total}` : `${total} unchanged`;
}

interface TableProps<Row> {
  rows: readonly Row[];
  columns: Record<string, (row: Row) => ComponentChildren>;
  empty: string;
}

export function Table<Row>({ rows, columns, empty }: TableProps<Row>): JSX.Element {
  if (rows.length === 0) return <p class="muted">{empty}</p>;
  return (
    <div class="card">
      <table>
        <thead>
          <tr>
            {Object.keys(columns).map((name) => (
              <th scope="col">{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {Object.values(columns).map((cell) => (
                <td>{cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Facts({ of }: { of: Record<string, ComponentChildren> }): JSX.Element {
  return (
    <dl class="facts">
      {Object.entries(of)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
