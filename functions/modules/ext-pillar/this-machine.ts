import type { Diagnostic } from "../../errors/diagnostic.ts";
import { type CallContext, DiagnosticError } from "../api.ts";

/** Where people keep their own files and programs. A cloud function has other things there, or nothing. */
const OWN_PATH =
  /(?<=^|[\s'"=<>(|;&`])(?:~|\.\.?|\/(?:etc|srv|home|root|opt|var|mnt|media|Users|usr\/local))\/[^\s'";|&)`]*/;

export const MOVE_THE_FILE = "Write the command without that file, or move the work into pillar_roots or _pillar/.";

/** Finds a path in a command that names a file of the machine on which the project's folder is. */
export function ownPathIn(command: string): string | undefined {
  return OWN_PATH.exec(command)?.[0];
}

/** `deed` is a sentence without its end, such as "file.read reads /etc/x". */
export function notInTheCloud(deed: string, fix: string): Diagnostic {
  return { code: "not-in-the-cloud", cause: `${deed}, which a cloud function cannot do.`, fix };
}

/** Throws in a cloud function, and while a push checks what one would do. It would get another machine's answer. */
export function requireThisMachine({ session }: CallContext, deed: string, fix: string): void {
  if (session.isForCloud || (session.outside && !session.outside.project))
    throw new DiagnosticError(notInTheCloud(deed, fix));
}
