import { type Diagnostic, formatDiagnostic } from "../../errors/diagnostic.ts";
import { NEEDS_OUTSIDE } from "../../modules/ext-pillar/outside.ts";
import { NEEDS_HOST } from "./hosts.ts";

/** `unchecked` is what only a run on the host can settle. */
export type Severity = "error" | "warning" | "unchecked";

export interface Remark extends Diagnostic {
  severity: Severity;
}

export interface CheckFinding extends Remark {
  /** The hosts that it was found on. The list is empty for a finding about the tree itself. */
  hosts: string[];
}

/** The findings that lie in a file itself: neither pillar nor the rest of a run can have caused them. */
export const INTRINSIC =
  /^(unsupported.*|unknown-function|unknown-argument|template-syntax|yaml-syntax|missing-sls|missing-source|not-text|manages-salt)$/;

export function asMistake(found: Diagnostic): Remark {
  if (found.code === NEEDS_OUTSIDE)
    return { ...found, severity: "unchecked", fix: found.fix ?? "To render it here, add --external-pillar." };
  return { ...found, severity: found.code === NEEDS_HOST ? "unchecked" : "error" };
}

export const asWarning = (found: Diagnostic): Remark => ({ ...found, severity: "warning" });

/** Collects remarks, and merges those that are the same on many hosts into one finding. */
export class Findings {
  readonly #byText = new Map<string, CheckFinding>();

  add(remarks: readonly Remark[], host?: string): void {
    for (const remark of remarks) {
      const text = formatDiagnostic(remark, remark.severity);
      const finding = this.#byText.get(text) ?? { ...remark, hosts: [] };
      this.#byText.set(text, finding);
      if (host !== undefined && finding.hosts.at(-1) !== host) finding.hosts.push(host);
    }
  }

  has(remark: Remark): boolean {
    return this.#byText.has(formatDiagnostic(remark, remark.severity));
  }

  sorted(): CheckFinding[] {
    return [...this.#byText.values()].toSorted(
      ({ at: one }, { at: other }) =>
        (one?.file ?? "").localeCompare(other?.file ?? "") || (one?.line ?? 0) - (other?.line ?? 0),
    );
  }
}
