import { once } from "es-toolkit";
import type { HostSession } from "../../engine/context.ts";
import { digestOf } from "../../engine/journal/recorded-reads.ts";
import { formatDiagnostic, type Position } from "../../errors/diagnostic.ts";
import { mappingAt } from "../../language/sls/options.ts";
import { diagnosticsOf } from "../../language/sls/problems.ts";
import { DEFAULT_OPTIONS } from "../../language/sls/templates/variables.ts";
import { PyError } from "../../language/values/error.ts";
import { type CallContext, DiagnosticError, Dict, type Value } from "../api.ts";
import { replacedIn } from "../loader/registry.ts";
import { answer } from "./answers.ts";
import { confine } from "./confine.ts";
import { HostLink } from "./host-link.ts";
import type { PythonRequest, PythonSide } from "./interpreter.ts";
import { type Link, messageTooLarge, MOST_MESSAGE_BYTES } from "./link.ts";
import { LocalLink } from "./local-link.ts";
import { requireNoModuleLists } from "./not-run.ts";
import type { Keeper } from "./objects.ts";
import { askFollowingRequest } from "./render.ts";
import { describeRaised, readReply, type TimeLimit } from "./reply.ts";
import { runnerFiles } from "./runner-files.ts";
import { SharedValues } from "./shared-values.ts";
import type { TreePython } from "./tree-python.ts";

const USUAL_SECONDS = { python_timeout: 60, python_state_timeout: 3600 };

/** A hostile host could otherwise keep a worker answering for ever. */
const MOST_QUESTIONS = 100_000;

/** The calls that one run makes of one runner. In each, we answer Python's questions until it gives its result. */
export class Conversation {
  /** Whether Python has changed a list or a mapping of ours. */
  hasChangedData = false;
  readonly #link: Link;
  readonly #timesAsked = new Map<string, number>();
  #questions = 0;
  #openCalls = 0;
  #hasBeenClosed = false;

  constructor(
    private readonly tree: TreePython,
    private readonly side: PythonSide,
    environment: Map<string, string | null>,
  ) {
    const setup = once(async () =>
      JSON.stringify({
        runner: await runnerFiles(),
        files: tree.toSend(side.isOnHost),
        replaced: await replacedIn(side.session.revision.states),
      }),
    );
    this.#link = side.isOnHost ? new HostLink(side.session, side.draw, setup) : new LocalLink(setup, environment);
  }

  close(): Promise<void> {
    this.#hasBeenClosed = true;
    return this.#link.close();
  }

  async ask(request: PythonRequest, context: CallContext): Promise<Value> {
    // This throws where the host may not be called yet, and must do so before the call is counted.
    if (this.side.isOnHost) await context.shell();
    this.#openCalls++;
    try {
      return await this.#converse(request, context);
    } catch (error) {
      if (!(error instanceof DiagnosticError || error instanceof PyError)) throw error;
      throw placed(error, { file: request.origin });
    } finally {
      // The master's context has no end at which its runner could be closed.
      if (--this.#openCalls === 0 && this.side.session.isMaster) await this.close();
    }
  }

  async #converse(request: PythonRequest, context: CallContext): Promise<Value> {
    const { isOnHost, session } = this.side;
    requireNoModuleLists(session.revision.options);
    const caller = isOnHost ? confine(context) : context;
    const opts = new Dict([...DEFAULT_OPTIONS, ...caller.options, ...Dict.of({ id: session.id, test: request.test })]);
    const values = new SharedValues(this.#keeperFor(request, context));
    const written = values.write(Dict.of({ ...request.details, do: request.do, opts }), true);
    const call = this.#nameOf(JSON.stringify(written));
    const limit = timeLimitOf(session, request.mayTakeLong);
    const origins = [request.origin, ...this.tree.origins];
    let message: object = { request: written };
    for (let step = 0; ; step++) {
      const line = JSON.stringify({ call, step, seconds: limit.seconds, ...message });
      if (line.length > MOST_MESSAGE_BYTES) throw messageTooLarge();
      const reply = readReply(await this.#link.send(line, step === 0, context), limit, origins);
      for (const note of reply.notes) session.log("warning", formatDiagnostic({ code: "python", ...note }, "warning"));
      await this.#link.setEnvironment(reply.environment);
      if (reply.error) throw new DiagnosticError(describeRaised(reply.error, isOnHost));
      this.hasChangedData ||= reply.changes.length > 0;
      values.readChanges(reply.changes);
      if (reply.question === undefined) return values.read(reply.value);

      if (++this.#questions > MOST_QUESTIONS) {
        const cause = `Python may make at most ${MOST_QUESTIONS} calls to Seaspray in one run.`;
        throw new DiagnosticError({ code: "limit-exceeded", cause, at: reply.at });
      }
      message = await answer(values.read(reply.question), { request, context: caller, values }).catch(
        (error: unknown) => {
          throw error instanceof DiagnosticError ? placed(error, reply.at) : error;
        },
      );
    }
  }

  #keeperFor({ origin }: PythonRequest, context: CallContext): Keeper {
    return {
      runner: this,
      ask: (work, details) => {
        // This is also what keeps a host's templates from reaching this machine through an object in their pillar.
        if (this.#hasBeenClosed) {
          throw new DiagnosticError({
            code: "unsupported-value",
            cause: "The Python that made this object has ended, so it can only be printed.",
            fix: "Have the Python return text, numbers, lists and mappings.",
          });
        }
        return askFollowingRequest({ do: work, details, origin }, context);
      },
    };
  }

  /** Names a call by what it asks, so that a resumed run gives it the same name in whatever order templates render. */
  #nameOf(request: string): string {
    const digest = digestOf(request);
    this.#timesAsked.set(digest, (this.#timesAsked.get(digest) ?? 0) + 1);
    return `${digest}.${this.#timesAsked.get(digest)}`;
  }
}

/** Gives a place to each mistake that has none. One that has its places is kept, since its class may say that pillar failed. */
function placed(error: DiagnosticError | PyError, at?: Position): DiagnosticError {
  if (error instanceof DiagnosticError && error.diagnostics.every((found) => found.at)) return error;
  return new DiagnosticError(diagnosticsOf(error).map((found) => ({ ...found, at: found.at ?? at })));
}

function timeLimitOf({ revision }: HostSession, mayTakeLong?: boolean): TimeLimit {
  const setting = mayTakeLong ? "python_state_timeout" : "python_timeout";
  return { setting, seconds: Number(mappingAt(revision.options, "seaspray").get(setting) ?? USUAL_SECONDS[setting]) };
}
