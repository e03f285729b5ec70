export interface InstanceName {
  project: string;
  zone: string;
  name: string;
}

export interface InstanceSpec extends InstanceName {
  machineType: string;
  /** A path such as `projects/debian-cloud/global/images/family/debian-12`. */
  image: string;
  diskType: string;
  network: string;
  subnetwork?: string;
  externalAddress: boolean;
  tags: string[];
  labels: Record<string, string>;
  metadata: Record<string, string>;
}

export interface Instance {
  /** A 64-bit number, so kept as text. Names and addresses are reused; this is not. */
  id: string;
  labels: Record<string, string>;
  internalAddress?: string;
  externalAddress?: string;
}

/** `passing` may work later with the same request ID; `exists` is a taken name; `final` will not get better. */
export type ComputeErrorKind = "passing" | "exists" | "final";

export class ComputeError extends Error {
  constructor(
    readonly kind: ComputeErrorKind,
    message: string,
  ) {
    super(message);
  }
}

/** Compute Engine. There is no way to list: the store is the state. Every failure is a `ComputeError`. */
export interface Compute {
  /** Resolves when the operation has succeeded. A repeat with the same UUID joins the first operation. */
  insert(spec: InstanceSpec, requestId: string): Promise<void>;
  get(instance: InstanceName): Promise<Instance | undefined>;
  /** As `TYPE BASE64`; none until the guest has booted. Google allows ten calls a minute for each VM. */
  hostKeys(instance: InstanceName): Promise<string[]>;
  /** Resolves when the VM is gone, also if it never existed. */
  delete(instance: InstanceName, requestId: string): Promise<void>;
}
