import type { InstancesClient, protos, ZoneOperationsClient } from "@google-cloud/compute";
import pTimeout from "p-timeout";
import { messageOf } from "../errors/diagnostic.ts";
import { type Compute, ComputeError, type Instance, type InstanceName, type InstanceSpec } from "../ports/compute.ts";

type Operation = protos.google.cloud.compute.v1.IOperation;
type ClientOptions = ConstructorParameters<typeof InstancesClient>[0];

export interface ComputeEndpoint {
  /** `HOST:PORT` of a stand-in for the API. */
  simulator?: string;
  /** Under the emulators a missing simulator must not mean real VMs. */
  simulatorOnly?: boolean;
}

/** The client ignores its own `timeout` option. Google holds a `wait` for up to two minutes. */
const CALL_MILLISECONDS = 30_000;
const WAIT_MILLISECONDS = 150_000;

export class GoogleCompute implements Compute {
  #instances: Promise<InstancesClient> | undefined;
  #operations: Promise<ZoneOperationsClient> | undefined;

  constructor(private readonly endpoint: ComputeEndpoint = {}) {}

  async insert(spec: InstanceSpec, requestId: string): Promise<void> {
    const client = await this.#instancesClient();
    const request = { project: spec.project, zone: spec.zone, requestId, instanceResource: resourceOf(spec) };
    const [{ latestResponse }] = await send(client.insert(request));
    await this.#succeed(spec, latestResponse as Operation);
  }

  async get({ project, zone, name }: InstanceName): Promise<Instance | undefined> {
    const client = await this.#instancesClient();
    const [found] = await send(client.get({ project, zone, instance: name }).catch(unlessNotFound));
    if (!found) return undefined;
    const [network] = found.networkInterfaces ?? [];
    return {
      id: String(found.id as string),
      labels: found.labels ?? {},
      internalAddress: network?.networkIP ?? undefined,
      externalAddress: network?.accessConfigs?.[0]?.natIP ?? undefined,
    };
  }

  async hostKeys({ project, zone, name }: InstanceName): Promise<string[]> {
    const client = await this.#instancesClient();
    const request = { project, zone, instance: name, queryPath: "hostkeys/" };
    const [attributes] = await send(client.getGuestAttributes(request).catch(unlessNotFound));
    return (attributes?.queryValue?.items ?? []).map(({ key, value }) => `${key} ${value}`);
  }

  async delete(instance: InstanceName, requestId: string): Promise<void> {
    const client = await this.#instancesClient();
    const { project, zone, name } = instance;
    const [started] = await send(client.delete({ project, zone, instance: name, requestId }).catch(unlessNotFound));
    if (started) await this.#succeed(instance, started.latestResponse as Operation);
  }

  /** `wait` may return early, and a failed operation still comes back as HTTP 200. */
  async #succeed({ project, zone }: InstanceName, started: Operation): Promise<void> {
    let operation = started;
    while (operation.status !== "DONE") {
      const client = await this.#operationsClient();
      [operation] = await send(client.wait({ project, zone, operation: started.name }), WAIT_MILLISECONDS);
    }
    const errors = operation.error?.errors ?? [];
    if (errors.length === 0) return;
    const kind = operation.httpErrorStatusCode === 409 ? "exists" : "final";
    throw new ComputeError(kind, errors.map(({ code, message }) => `${code}: ${message}`).join(" "));
  }

  // The package's root takes seconds to load and a quarter of a small function's memory, so each client is loaded alone.
  #instancesClient(): Promise<InstancesClient> {
    this.#instances ??= this.#clientOptions().then(async (options) => {
      const { InstancesClient } = await import("@google-cloud/compute/build/src/v1/instances_client.js");
      return signedIn(new InstancesClient(options));
    });
    return this.#instances;
  }

  #operationsClient(): Promise<ZoneOperationsClient> {
    this.#operations ??= this.#clientOptions().then(async (options) => {
      const { ZoneOperationsClient } = await import("@google-cloud/compute/build/src/v1/zone_operations_client.js");
      return signedIn(new ZoneOperationsClient(options));
    });
    return this.#operations;
  }

  async #clientOptions(): Promise<ClientOptions> {
    const { simulator, simulatorOnly } = this.endpoint;
    if (!simulator) {
      if (!simulatorOnly) return {};
      throw new ComputeError("final", "Under the emulators, COMPUTE_EMULATOR_HOST must name the Compute simulator.");
    }
    const { PassThroughClient } = await import("google-auth-library");
    const { hostname, port } = new URL(`http://${simulator}`);
    return {
      apiEndpoint: hostname,
      port: Number(port),
      protocol: "http",
      authClient: new PassThroughClient() as never,
    };
  }
}

/** Left to its first call, a client with no credentials throws where nothing can catch it, and ends the process. */
async function signedIn<Client extends InstancesClient | ZoneOperationsClient>(client: Client): Promise<Client> {
  try {
    await client.initialize();
    return client;
  } catch (error) {
    throw new ComputeError("final", messageOf(error));
  }
}

function resourceOf(spec: InstanceSpec): protos.google.cloud.compute.v1.IInstance {
  const zonal = (kind: string, name: string): string => `zones/${spec.zone}/${kind}/${name}`;
  const initializeParams = { sourceImage: spec.image, diskType: zonal("diskTypes", spec.diskType) };
  const accessConfigs = spec.externalAddress ? [{ name: "External NAT", type: "ONE_TO_ONE_NAT" }] : [];
  return {
    name: spec.name,
    machineType: zonal("machineTypes", spec.machineType),
    // Without `autoDelete` the disk would outlive the VM, and go on being billed.
    disks: [{ boot: true, autoDelete: true, initializeParams }],
    networkInterfaces: [{ network: spec.network, subnetwork: spec.subnetwork, accessConfigs }],
    tags: { items: spec.tags },
    labels: spec.labels,
    metadata: { items: Object.entries(spec.metadata).map(([key, value]) => ({ key, value })) },
  };
}

function unlessNotFound(error: { code?: unknown }): [undefined] {
  if (error.code !== 404) throw error;
  return [undefined];
}

async function send<Reply>(call: Promise<Reply>, milliseconds = CALL_MILLISECONDS): Promise<Reply> {
  try {
    return await pTimeout(call, { milliseconds, message: "Compute Engine did not answer in time." });
  } catch (error) {
    throw classify(error);
  }
}

/** The client gives the HTTP status as `code`, and Google's reason only inside the JSON text of the message. */
function classify(error: unknown): ComputeError {
  const { code } = error as { code?: unknown };
  const text = messageOf(error);
  const message = googleMessage(text) ?? text;
  if (code === 409) return new ComputeError("exists", message);
  const refused = typeof code === "number" && code >= 400 && code < 500;
  const passing =
    !refused || /rateLimitExceeded|resourceNotReady/i.test(text) || (code === 429 && !/quotaExceeded/.test(text));
  return new ComputeError(passing ? "passing" : "final", message);
}

function googleMessage(text: string): string | undefined {
  try {
    return (JSON.parse(text) as { error?: { message?: string } }).error?.message;
  } catch {
    return undefined;
  }
}
