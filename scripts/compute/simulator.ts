import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { NIL, validate as isUuid } from "uuid";
import { ApiError, invalid, notFound } from "./api-error.ts";
import { type InstanceResource, SimulatedVm, type StartGuest, validateInstance } from "./simulated-vm.ts";

export interface SimulatorSettings {
  startGuest: StartGuest;
  bootMilliseconds: number;
  /** Of every call, and of every operation after its call. */
  latencyMilliseconds: number;
}

export interface Call {
  /** `insert`, `get`, `delete`, `getGuestAttributes`, `wait`, or `unknown` for anything else, such as a listing. */
  kind: string;
  name: string;
  at: number;
}

interface Operation {
  fields: Record<string, unknown>;
  done: Promise<void>;
  waits: number;
}

const ROUTE =
  /^\/compute\/v1\/(?<zone>projects\/[^/]+\/zones\/[^/]+)\/(?<collection>\w+)(?:\/(?<name>[^/]+))?(?<verb>\/\w+)?$/;

const CALL_KINDS = new Map([
  ["POST instances", "insert"],
  ["GET instances/NAME", "get"],
  ["DELETE instances/NAME", "delete"],
  ["GET instances/NAME/getGuestAttributes", "getGuestAttributes"],
  ["POST operations/NAME/wait", "wait"],
]);

/** Stands in for the Compute Engine calls that Seaspray makes. Each VM is a real SSH host on a loopback address of its own. */
export class ComputeSimulator {
  readonly calls: Call[] = [];
  /** By `projects/P/zones/Z/instances/NAME`. */
  readonly vms = new Map<string, SimulatedVm>();
  /** For tests: HTTP errors for the next calls of a kind, and error codes for the next inserts' operations. */
  readonly faults = { calls: [] as { kind: string; error: ApiError }[], inserts: [] as string[] };
  readonly #operations = new Map<string, Operation>();
  readonly #server: Server = createServer((request, response) => {
    const reply = (status: number, body: object): unknown =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    this.#answer(request).then(
      (body) => reply(200, body),
      (error: unknown) => {
        const refusal = error instanceof ApiError ? error : new ApiError(400, "parseError", String(error));
        reply(refusal.status, refusal.body);
      },
    );
  });

  private constructor(private readonly settings: SimulatorSettings) {}

  static async start(settings: SimulatorSettings): Promise<ComputeSimulator> {
    const simulator = new ComputeSimulator(settings);
    await once(simulator.#server.listen(0, "127.0.0.1"), "listening");
    return simulator;
  }

  /** For COMPUTE_EMULATOR_HOST. */
  get endpoint(): string {
    return `127.0.0.1:${this.sshPort}`;
  }

  /** Port 22 needs root. The VMs use the API's own port number, each at its own address, where it is sure to be free. */
  get sshPort(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  async stop(): Promise<void> {
    this.#server.close().closeAllConnections();
    await Promise.all([...this.vms.values()].map((vm) => vm.stop()));
  }

  async #answer(request: IncomingMessage): Promise<object> {
    const url = new URL(request.url!, "http://simulator");
    const { zone, collection, name, verb = "" } = ROUTE.exec(url.pathname)?.groups ?? {};
    const kind = CALL_KINDS.get(`${request.method} ${collection}${name ? "/NAME" : ""}${verb}`) ?? "unknown";
    const body = await text(request);
    const resource = kind === "insert" ? (JSON.parse(body) as InstanceResource) : {};
    this.calls.push({ kind, name: name ?? resource.name ?? url.pathname, at: Date.now() });
    await setTimeout(this.settings.latencyMilliseconds);

    const fault = this.faults.calls.findIndex((planned) => planned.kind === kind);
    if (fault >= 0) throw this.faults.calls.splice(fault, 1)[0]!.error;
    const path = `${zone}/instances/${name ?? resource.name}`;
    const requestId = url.searchParams.get("requestId");
    if (kind === "insert") return this.#operate(kind, path, requestId, () => this.#insert(path, resource));
    if (kind === "delete") return this.#operate(kind, path, requestId, () => this.#delete(path));
    if (kind === "get") return this.#vmAt(path).describe();
    if (kind === "getGuestAttributes") return this.#vmAt(path).guestAttributes(url.searchParams.get("queryPath"));
    if (kind === "wait") return this.#wait(name!);
    throw new ApiError(501, "notImplemented", `The simulator does not know ${request.method} ${url.pathname}.`);
  }

  #vmAt(path: string): SimulatedVm {
    const vm = this.vms.get(path);
    if (!vm) throw notFound(path);
    return vm;
  }

  /** `begin` may refuse the call. What it gives is the rest of the work, which may end in an error code. */
  #operate(
    operationType: string,
    targetLink: string,
    requestId: string | null,
    begin: () => () => Promise<string | undefined>,
  ): object {
    if (requestId !== null && (!isUuid(requestId) || requestId === NIL)) throw invalid("requestId", requestId);
    const name = `operation-${requestId ?? randomUUID()}`;
    // A repeated request gets the first operation, even one that failed.
    const earlier = this.#operations.get(name);
    if (earlier) return earlier.fields;

    const work = begin();
    const id = String(this.#operations.size + 1);
    const fields: Operation["fields"] = {
      kind: "compute#operation",
      id,
      name,
      operationType,
      targetLink,
      status: "RUNNING",
      clientOperationId: requestId ?? undefined,
    };
    const done = setTimeout(this.settings.latencyMilliseconds).then(async () => {
      const code = await work();
      const failure = code && {
        httpErrorStatusCode: 503,
        error: { errors: [{ code, message: `Simulated failure of ${targetLink}.` }] },
      };
      Object.assign(fields, { status: "DONE" }, failure);
    });
    this.#operations.set(name, { fields, done, waits: 0 });
    return fields;
  }

  #insert(path: string, resource: InstanceResource): () => Promise<string | undefined> {
    validateInstance(resource);
    if (this.vms.has(path)) throw new ApiError(409, "alreadyExists", `The resource '${path}' already exists`);
    const failure = this.faults.inserts.shift();
    if (failure) return async () => failure;
    const vm = new SimulatedVm(resource, this.#freeAddress());
    this.vms.set(path, vm);
    vm.boot(this.settings.bootMilliseconds, this.sshPort, this.settings.startGuest);
    return async () => undefined;
  }

  #delete(path: string): () => Promise<undefined> {
    const vm = this.#vmAt(path);
    return async () => {
      await vm.stop();
      if (this.vms.get(path) === vm) this.vms.delete(path);
    };
  }

  async #wait(name: string): Promise<object> {
    const operation = this.#operations.get(name);
    if (!operation) throw notFound(name);
    // The real call may come back at once, unfinished, so the first one does.
    if (operation.waits++ === 0) return { ...operation.fields, status: "RUNNING", error: undefined };
    await operation.done;
    return operation.fields;
  }

  /** The lowest, so that a deleted VM's address goes to the next one, as it can on Compute Engine. */
  #freeAddress(): string {
    const taken = new Set([...this.vms.values()].map(({ address }) => address));
    for (let index = 0; ; index++) {
      const address = `127.77.${Math.floor(index / 250)}.${(index % 250) + 1}`;
      if (!taken.has(address)) return address;
    }
  }
}
