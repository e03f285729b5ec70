/** What the functions of Apache and nginx share. */
import { type CallContext, type Command, proberOf, runNow, sh } from "../api.ts";
import { outputOf } from "./programs.ts";

/** These programs print answers and complaints on either output. */
const merged = (words: readonly string[]): Command =>
  sh`said=$(${words} 2>&1) || { printf '%s\n' "$said" >&2; exit 1; }; printf %s "$said"`;

export const askServer = (words: readonly string[], context: CallContext): Promise<string> =>
  outputOf(`run ${words.join(" ")}`, merged(words), proberOf(context));

/** Runs a control command, and gives what it said. */
export async function tellServer(words: readonly string[], context: CallContext): Promise<string> {
  return (await runNow(merged(words), context)).trim() || `Command: "${words.join(" ")}" completed successfully!`;
}
