/** Seals and opens what an orchestration keeps below its job: the plan, and each step's report. */

import { gunzipSync, gzipSync } from "node:zlib";
import type { Report } from "../../engine/plan.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { Services } from "../../hosts/services.ts";
import { abridged, sizeOf } from "../../jobs/abridge.ts";
import { planKey } from "../../jobs/orchestration-jobs.ts";
import type { LowState } from "../../language/sls/inputs.ts";
import { withoutTextLimit } from "../../language/values/budget.ts";
import { dictFromPlain } from "../../language/values/plain.ts";
import { str } from "../../language/values/repr.ts";
import { dictFromStored, toStoredJson } from "../../language/values/stored-json.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { create, type Key, overwrite, type Write } from "../../ports/store.ts";
import type { Vault } from "../../project/vault.ts";

/** What rendering an orchestration gave. It is stored once, so that every worker takes the same steps. */
export interface StoredPlan {
  steps: LowState[];
  /** The same steps from the render with an inert event, if that differs. */
  inertSteps?: LowState[];
  /** The secrets of the master's pillar that the steps quote. */
  quotes: string[];
  /** Whether the call, the master's pillar or the setting `test` has made it a dry run. */
  isDryRun: boolean;
  /** The setting `failhard`. */
  failsHard: boolean;
  /** Why there are no steps, if the file did not compile. */
  errors?: string[];
}

/** A document holds 1 MiB. */
const PACKED_BYTES = 900 * 1024;
/** The sizes to which a report is cut in turn, until it packs small enough. */
export const REPORT_SIZES = [8_000_000, 2_000_000, 200_000, 0] as const;
const LONGEST_COMMENT = 200_000;

const pack = (value: Value): Buffer => gzipSync(withoutTextLimit(() => toStoredJson(value)));

async function open(at: Key<"steps">, { store, secretCache }: Services): Promise<Dict | undefined> {
  const stored = await store.get(at);
  return stored && dictFromStored(gunzipSync((await secretCache.vault()).open(stored.data.sealedData)));
}

export function planWrite(jobId: string, { steps, inertSteps, ...rest }: StoredPlan, vault: Vault): Write {
  const dataOf = (states?: LowState[]): Dict[] | undefined => states?.map(({ data }) => data);
  const packed = pack(dictFromPlain({ ...rest, steps: dataOf(steps), inertSteps: dataOf(inertSteps) }));
  if (packed.length <= PACKED_BYTES) return create(planKey(jobId), { sealedData: vault.seal(packed) });
  throw new DiagnosticError({
    code: "orchestration-too-large",
    cause: "The rendered steps would be over 1 MiB, which is the most that the store holds.",
    fix: "Split the file, and run the parts with salt.runner and state.orchestrate.",
  });
}

export async function readPlan(jobId: string, services: Services): Promise<StoredPlan | undefined> {
  const plan = await open(planKey(jobId), services);
  return (
    plan && {
      steps: (plan.get("steps") as Dict[]).map(lowStateOf),
      inertSteps: (plan.get("inertSteps") as Dict[] | undefined)?.map(lowStateOf),
      quotes: plan.get("quotes") as string[],
      isDryRun: plan.get("isDryRun") === true,
      failsHard: plan.get("failsHard") as boolean,
      errors: plan.get("errors") as string[] | undefined,
    }
  );
}

export function lowStateOf(data: Dict): LowState {
  const textAt = (name: string): string => str(data.get(name) ?? "");
  return {
    module: textAt("state"),
    function: textAt("fun"),
    id: textAt("__id__"),
    name: data.get("name") ?? null,
    sls: textAt("__sls__"),
    environment: textAt("__env__"),
    data,
    position: () => undefined,
  };
}

/** Stores a report, cut if need be. The whole returns stay with the child job. */
export function reportWrite(at: Key<"steps">, report: Report, vault: Vault): Write {
  const comment = abridged(report.comment, LONGEST_COMMENT);
  let packed: Buffer | undefined;
  for (const size of REPORT_SIZES) {
    packed = pack(dictFromPlain({ ...report, comment, changes: report.changes && shortened(report.changes, size) }));
    if (packed.length <= PACKED_BYTES) break;
  }
  return overwrite(at, { sealedData: vault.seal(packed!) });
}

/** Gives each host an equal share of the size, so that the changes keep the shape in which they are printed. */
function shortened(changes: Dict, size: number): Dict {
  if (sizeOf(changes) <= size) return changes;
  if (size === 0) return Dict.of({ cut: "The changes are too large to keep." });
  const returns = changes.get("ret");
  if (!(returns instanceof Dict))
    return new Dict(Array.from(changes, ([name, item]) => [name, abridged(item, size / changes.size)]));
  const holdStates = changes.get("out") === "highstate";
  const shares = Array.from(
    returns,
    ([host, item]) => [host, abridged(item, size / returns.size, holdStates)] as const,
  );
  return new Dict(changes).set("ret", new Dict(shares));
}

export async function readReport(at: Key<"steps">, services: Services): Promise<Report | undefined> {
  const report = await open(at, services);
  return report && (Object.fromEntries(report) as unknown as Report);
}
