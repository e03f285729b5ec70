import { type Diagnostic, hasCode } from "../../errors/diagnostic.ts";
import { Dict } from "../api.ts";
import { PYTHON_MISSING } from "./link.ts";
import { LocalRunner } from "./local-link.ts";
import { raisedIn, readReply } from "./reply.ts";
import { SharedValues } from "./shared-values.ts";

const LIMIT = { seconds: 60, setting: "python_timeout" };

/** Has this machine's python3 compile files, which runs nothing of them. Gives undefined if there is no python3. */
export async function syntaxErrorsIn(
  files: readonly { origin: string; source: Buffer }[],
): Promise<Diagnostic[] | undefined> {
  const runner = await LocalRunner.withoutTree().catch((error: unknown) => {
    if (!hasCode(error, PYTHON_MISSING)) throw error;
  });
  if (!runner) return undefined;
  const values = new SharedValues();
  const sources = files.map(({ origin, source }) => [origin, source.toString("base64")]);
  const request = values.write(Dict.of({ do: "parse", files: sources }), false);
  const text = await runner.send(JSON.stringify({ call: "parse", step: 0, seconds: LIMIT.seconds, request }));
  runner.close();
  const errors = values.read(readReply(text, LIMIT, []).value) as (string | null)[];
  return files.flatMap(({ origin }, index) => {
    const error = raisedIn(errors[index] ?? undefined);
    return error ? [{ code: "python-syntax", cause: error.cause, at: error.at ?? { file: origin } }] : [];
  });
}
