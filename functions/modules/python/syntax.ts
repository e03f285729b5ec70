import { type Diagnostic, hasCode } from "../../errors/diagnostic.ts";
import { toPlain } from "../../language/values/plain.ts";
import { Dict, z } from "../api.ts";
import { PYTHON_MISSING } from "./link.ts";
import { LocalRunner } from "./local-link.ts";
import { raised, readReply } from "./reply.ts";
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
  const found = z
    .array(raised.extend({ origin: z.string() }))
    .parse(toPlain(values.read(readReply(text, LIMIT, []).value)));
  return found.map(({ cause, at, origin }) => ({ code: "python-syntax", cause, at: at ?? { file: origin } }));
}
