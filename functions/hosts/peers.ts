import type { CallContext, HostSession } from "../engine/context.ts";
import { fail } from "../engine/fail.ts";
import { DiagnosticError } from "../errors/diagnostic.ts";
import { Dict, type Value } from "../language/values/value.ts";
import { contextOf } from "../modules/loader/call.ts";
import { PillarError } from "../modules/loader/host-pillar.ts";
import { key } from "../ports/store.ts";
import type { ProjectRevision } from "../project/revision/revision-store.ts";
import { HostError, type Shell } from "../ssh/shell.ts";
import { connectHost, type ConnectOptions } from "./connect-host.ts";
import { storedSession } from "./host-session.ts";
import type { Services } from "./services.ts";

/** The other hosts on which one call does some work, as it does on a CA to have a certificate signed. */
export class Peers {
  readonly #open = new Map<string, { shell: Shell; context: CallContext }>();

  constructor(
    private readonly revision: ProjectRevision,
    private readonly options: ConnectOptions,
    private readonly ofCaller: Pick<HostSession, "secrets" | "outside">,
    private readonly services: Services,
  ) {}

  /**
   * Gives a mapping with the `value` of the work, or with its `error`. A peer's failure is not thrown, because the
   * caller would take a lost link for its own host's.
   */
  async attempt(id: string, work: (peer: CallContext) => Promise<Value>): Promise<Dict> {
    try {
      return Dict.of({ value: await work(this.#open.get(id)?.context ?? (await this.#connect(id))) });
    } catch (error) {
      if (!(error instanceof DiagnosticError || error instanceof HostError)) throw error;
      // A state's retry then logs in afresh.
      await this.#open.get(id)?.shell.close();
      this.#open.delete(id);
      return Dict.of({ error: error instanceof PillarError ? "Its pillar does not render." : error.message });
    }
  }

  async close(): Promise<void> {
    await Promise.all(
      Array.from(this.#open.values(), ({ shell, context }) => context.python.close().then(() => shell.close())),
    );
  }

  async #connect(id: string): Promise<CallContext> {
    const { services } = this;
    const host = (await services.store.get(key("hosts", id)))?.data;
    if (host?.status !== "ready") fail(host ? `It is ${host.status}.` : "There is no host with that ID.");
    const stored = await storedSession(host, this.revision, services);
    const { shell } = await connectHost(host, this.options, services);
    const context = await contextOf({
      ...stored,
      knownGrains: undefined,
      ...this.ofCaller,
      shell: async () => shell,
    });
    this.#open.set(id, { shell, context });
    return context;
  }
}
