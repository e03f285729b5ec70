import type { InstanceName } from "../../ports/compute.ts";
import type { Worker } from "./worker.ts";

/**
 * Gives a value of a VM's metadata, after setting it to `ifEmpty` if it had none. Of two writers only one succeeds. The
 * value is empty if there is none, and undefined if the VM is gone.
 */
export function metadataValue(
  vm: InstanceName,
  name: string,
  worker: Worker,
  ifEmpty = "",
  options?: { waits: boolean },
): Promise<string | undefined> {
  return worker.compute((compute) => compute.editMetadata(vm, name, (value) => value || ifEmpty, options));
}
