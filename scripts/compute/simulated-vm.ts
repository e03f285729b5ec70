import { randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { invalid, notFound, rateLimited } from "./api-error.ts";

export interface InstanceResource {
  name?: string;
  machineType?: string;
  labels?: Record<string, string>;
  tags?: { items?: string[] };
  metadata?: { items?: { key: string; value: string }[] };
  disks?: { boot?: boolean; initializeParams?: { sourceImage?: string } }[];
  networkInterfaces?: { accessConfigs?: object[] }[];
}

export interface Guest {
  hostKey: string;
  stop(): Promise<void>;
}

/** Starts the real SSH host behind a VM. */
export type StartGuest = (vm: {
  name: string;
  address: string;
  port: number;
  user: string;
  authorizedKey: string;
}) => Promise<Guest>;

const NAME = /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/;
const LABEL = /^[a-z][-_a-z0-9]{0,62}=[-_a-z0-9]{0,63}$/;
const ATTRIBUTE_READS_A_MINUTE = 10;

export function validateInstance({
  name,
  machineType,
  labels = {},
  tags,
  disks,
  networkInterfaces,
}: InstanceResource): void {
  if (!NAME.test(name ?? "")) throw invalid("resource.name", name);
  if (!/zones\/[^/]+\/machineTypes\/[^/]+$/.test(machineType ?? "")) throw invalid("resource.machineType", machineType);
  const image = disks?.find(({ boot }) => boot)?.initializeParams?.sourceImage;
  if (!image?.includes("global/images/")) throw invalid("resource.disks[0].initializeParams.sourceImage", image);
  if (!networkInterfaces?.length) throw invalid("resource.networkInterfaces", "");
  for (const tag of tags?.items ?? []) if (!NAME.test(tag)) throw invalid("resource.tags.items", tag);
  for (const label of Object.entries(labels))
    if (!LABEL.test(label.join("="))) throw invalid("resource.labels", label.join("="));
}

export class SimulatedVm {
  /** Above 2^53, as real IDs are, so that code which reads one as a number gets it wrong. */
  readonly id = String((randomBytes(8).readBigUInt64BE() >> 2n) | (1n << 60n));
  readonly #deleted = new AbortController();
  readonly #attributeReads: number[] = [];
  #booting: Promise<void> | undefined;
  #guest: Guest | undefined;

  constructor(
    readonly resource: InstanceResource,
    readonly address: string,
  ) {}

  boot(milliseconds: number, port: number, startGuest: StartGuest): void {
    // As the guest agent does: under OS Login, keys in the metadata are ignored.
    const [line = ""] = this.#isOn("enable-oslogin") ? [] : (this.#metadata("ssh-keys")?.split("\n") ?? []);
    const [, user, authorizedKey] = /^([^:]+):(.+)$/.exec(line) ?? [];
    if (!user || !authorizedKey) return;
    const { signal } = this.#deleted;
    this.#booting = setTimeout(milliseconds, undefined, { signal })
      .then(async () => {
        this.#guest = await startGuest({ name: this.resource.name!, address: this.address, port, user, authorizedKey });
      })
      .catch((error: unknown) => {
        if (!signal.aborted) console.error(`The simulated VM ${this.resource.name} did not boot:`, error);
      });
  }

  async stop(): Promise<void> {
    this.#deleted.abort();
    await this.#booting;
    await this.#guest?.stop();
  }

  describe(): object {
    const networkInterfaces = this.resource.networkInterfaces!.map(({ accessConfigs, ...network }) => ({
      ...network,
      networkIP: this.address,
      accessConfigs: accessConfigs?.map((config) => ({ ...config, natIP: this.address })),
    }));
    return { ...this.resource, kind: "compute#instance", id: this.id, status: "RUNNING", networkInterfaces };
  }

  guestAttributes(queryPath: string | null): object {
    const now = Date.now();
    if (this.#attributeReads.filter((at) => at > now - 60_000).length >= ATTRIBUTE_READS_A_MINUTE) throw rateLimited();
    this.#attributeReads.push(now);
    if (queryPath !== "hostkeys/" || !this.#guest || !this.#isOn("enable-guest-attributes"))
      throw notFound(queryPath ?? "");
    const [key, value] = this.#guest.hostKey.split(" ");
    return {
      kind: "compute#guestAttributes",
      queryPath,
      queryValue: { items: [{ namespace: "hostkeys", key, value }] },
    };
  }

  #metadata(name: string): string | undefined {
    return this.resource.metadata?.items?.find(({ key }) => key === name)?.value;
  }

  #isOn(name: string): boolean {
    return this.#metadata(name)?.toUpperCase() === "TRUE";
  }
}
