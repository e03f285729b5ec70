/**
 * How Seaspray reports a user's mistake: as a `Diagnostic`, with a code, a cause, a place and a fix, thrown in a
 * `DiagnosticError`. Every layer may import this folder. The other files check input against a schema (`validate.ts`),
 * suggest a name, and make text safe to show.
 */

import { withoutUrlSecrets } from "./url-secrets.ts";

/** A place in a file as its author wrote it, never in a template's output. Lines and columns count from 1. */
export interface Position {
  file: string;
  line?: number;
  column?: number;
}

export interface Diagnostic {
  /** A stable name in kebab case, which callers match on. */
  code: string;
  cause: string;
  at?: Position;
  fix?: string;
  /** Names the function, argument or setting, if the mistake is only that Salt has it and we do not. */
  lacks?: string;
  /** Names the function, if Salt does not have it either. */
  unknown?: string;
}

/** A mistake in what the user gave us. It is shown as it stands; any other error is a fault of ours. */
export class DiagnosticError extends Error {
  readonly diagnostics: readonly Diagnostic[];

  constructor(found: Diagnostic | readonly Diagnostic[]) {
    const diagnostics = [found].flat();
    super(diagnostics.map((diagnostic) => formatDiagnostic(diagnostic)).join("\n"));
    this.diagnostics = diagnostics;
  }
}

export function formatDiagnostic({ code, cause, at, fix }: Diagnostic, severity = "error"): string {
  const place = at ? `${[at.file, at.line, at.line && at.column].filter(Boolean).join(":")}: ` : "";
  return withoutUrlSecrets(`${place}${severity}[${code}]: ${cause}${fix ? `\n  fix: ${fix}` : ""}`);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof DiagnosticError && error.diagnostics.some((diagnostic) => diagnostic.code === code);
}

export function nothingPushed(): DiagnosticError {
  return new DiagnosticError({
    code: "nothing-pushed",
    cause: "Nothing has been pushed to this project yet.",
    fix: 'Run "seaspray push" with the same --project.',
  });
}

export function usageError(cause: string, fix?: string): DiagnosticError {
  return new DiagnosticError({ code: "usage", cause, fix });
}
