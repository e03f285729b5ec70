import { DiagnosticError, type Position } from "../../../errors/diagnostic.ts";
import { isTruthy } from "../../values/compare.ts";
import { str } from "../../values/repr.ts";
import { Dict, type Value } from "../../values/value.ts";
import { listOption } from "../options.ts";

export interface ExtPillarEntry {
  name: string;
  /** What follows the name, as written. */
  given: Value;
}

/** Lists the entries of `ext_pillar` in order, without those of `exclude_ext_pillar`. Throws if it is malformed. */
export function extPillarEntries(options: Dict, at?: Position): ExtPillarEntry[] {
  const written = options.get("ext_pillar") ?? null;
  if (!isTruthy(written)) return [];
  const malformed = (cause: string): DiagnosticError =>
    new DiagnosticError({ code: "bad-config", at, cause, fix: 'Write each source as "- NAME: ARGUMENTS".' });
  if (!Array.isArray(written)) throw malformed('The setting "ext_pillar" must be a list.');
  const entries = written.map((entry, index): ExtPillarEntry => {
    // Salt runs every source of such an entry, and then drops all but the last one's data.
    if (!(entry instanceof Dict) || entry.size !== 1)
      throw malformed(`Entry ${index + 1} of "ext_pillar" must be a mapping with one key.`);
    const [name, given] = [...entry][0]!;
    return { name: str(name), given };
  });
  const excluded = listOption(options, "exclude_ext_pillar");
  return entries.filter(({ name }) => !excluded.includes(name));
}
