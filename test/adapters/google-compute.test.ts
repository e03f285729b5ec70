import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { GoogleCompute } from "../../functions/adapters/google-compute.ts";
import { ApiError, rateLimited } from "../../scripts/compute/api-error.ts";
import { ComputeSimulator } from "../../scripts/compute/simulator.ts";

let simulator, compute;
beforeAll(async () => {
  const startGuest = async () => ({ hostKey: "ssh-ed25519 AAAA", stop: async () => undefined });
  simulator = await ComputeSimulator.start({ startGuest, bootMilliseconds: 0, latencyMilliseconds: 1 });
  compute = new GoogleCompute({ simulator: simulator.endpoint });
});
afterAll(() => simulator.stop());

const spec = (name, more) => ({
  project: "p",
  zone: "us-central1-a",
  name,
  machineType: "e2-small",
  image: "global/images/base",
  diskType: "pd-standard",
  network: "global/networks/default",
  externalAddress: true,
  tags: [],
  labels: { team: "a" },
  metadata: { "ssh-keys": "ops:key", "enable-guest-attributes": "TRUE" },
  ...more,
});

test("a VM is inserted, read with its whole 64-bit ID, and deleted, also twice", async () => {
  await compute.insert(spec("one"), randomUUID());
  const { id, address, resource } = simulator.vms.get("projects/p/zones/us-central1-a/instances/one");
  expect(resource.disks).toMatchObject([{ autoDelete: true }]);
  expect(await compute.get(spec("one"))).toEqual({
    id,
    labels: { team: "a" },
    internalAddress: address,
    externalAddress: address,
  });
  expect(await compute.hostKeys(spec("one"))).toEqual(["ssh-ed25519 AAAA"]);
  await compute.delete(spec("one"), randomUUID());
  await compute.delete(spec("one"), randomUUID());
  expect(await compute.get(spec("one"))).toBeUndefined();
});

test("a repeated requestId joins the first insert, and a new one finds the name taken", async () => {
  const requestId = randomUUID();
  await compute.insert(spec("two"), requestId);
  await compute.insert(spec("two"), requestId);
  await expect(compute.insert(spec("two"), randomUUID())).rejects.toMatchObject({ kind: "exists" });
});

test("a VM without guest attributes or an external address shows neither", async () => {
  await compute.insert(spec("three", { metadata: {}, externalAddress: false }), randomUUID());
  expect(await compute.hostKeys(spec("three"))).toEqual([]);
  expect((await compute.get(spec("three"))).externalAddress).toBeUndefined();
});

test("an operation that ends in an error is a failure, though it came with HTTP 200", async () => {
  simulator.faults.inserts.push("ZONE_RESOURCE_POOL_EXHAUSTED");
  const failure = { kind: "final", message: expect.stringContaining("ZONE_RESOURCE_POOL_EXHAUSTED") };
  await expect(compute.insert(spec("four"), randomUUID())).rejects.toMatchObject(failure);
});

test.each([
  [rateLimited(), "passing"],
  [new ApiError(503, "backendError", "Try again"), "passing"],
  [new ApiError(403, "forbidden", "Required 'compute.instances.create' permission"), "final"],
  [new ApiError(429, "quotaExceeded", "Quota 'CPUS' exceeded"), "final"],
])("%s is %s, in Google's words", async (error, kind) => {
  simulator.faults.calls.push({ kind: "insert", error });
  await expect(compute.insert(spec("five"), randomUUID())).rejects.toMatchObject({ kind, message: error.message });
});

test("under the emulators, a missing simulator never means the real API", async () => {
  await expect(new GoogleCompute({ simulatorOnly: true }).get(spec("six"))).rejects.toThrow("COMPUTE_EMULATOR_HOST");
});

test("missing credentials are a final error, not one that ends the process", async () => {
  const { InstancesClient } = await import("@google-cloud/compute/build/src/v1/instances_client.js");
  const initialize = vi.spyOn(InstancesClient.prototype, "initialize").mockRejectedValue(new Error("No credentials."));
  onTestFinished(() => initialize.mockRestore());
  await expect(new GoogleCompute({ simulator: simulator.endpoint }).get(spec("seven"))).rejects.toMatchObject({
    kind: "final",
    message: "No credentials.",
  });
});
