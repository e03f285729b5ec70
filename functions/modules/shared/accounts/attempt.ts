import { type Action, type CallContext, fail, reasonOf, WithRetcode } from "../../api.ts";

const NOT_FOUND = 127;

/** Runs an account tool for an execution function. As in Salt, a refusal gives False, so its reason goes to the log. */
export async function attempt({ run, stdin }: Action, context: CallContext): Promise<true | WithRetcode> {
  const reply = await (await context.shell()).run(run, { stdin });
  if (reply.code === 0) return true;
  if (reply.code === NOT_FOUND) fail(reasonOf(reply));
  context.session.log("warning", reasonOf(reply));
  return new WithRetcode(false, 1);
}
