import type { HostRecord } from "../../functions/ports/records/hosts.ts";
import { MemoryCompute } from "../control/provision/memory-compute.ts";
import { ModelHost } from "./model-host.ts";
import type { Stage } from "./stage.ts";

export interface ModelCompute {
  compute: MemoryCompute;
  /** By instance ID. */
  guests: Map<string, ModelHost>;
  hostAt: (host: HostRecord) => ModelHost | undefined;
}

/** A Compute Engine whose VMs are model hosts. Its starts and stops take time, and in the storm it fails now and then. */
export function modelCompute(stage: Stage): ModelCompute {
  const { timeline } = stage;
  const [guests, atAddress] = [new Map<string, ModelHost>(), new Map<string, ModelHost>()];
  const compute = new MemoryCompute({
    clock: { now: () => timeline.now(), sleep: (milliseconds: number) => timeline.sleep(milliseconds / 1000) },
    bootMilliseconds: 10_000,
    latencyMilliseconds: 200,
    async startGuest({ id, address }: { id: string; address: string }) {
      const guest = guests.get(id) ?? new ModelHost(timeline);
      guests.set(id, guest);
      atAddress.set(address, guest);
      guest.isUp = true;
      return { hostKey: "ssh-ed25519 model", stop: () => (guest.powerOff(), atAddress.delete(address)) };
    },
  });
  compute.whilePending = () => timeline.sleep(timeline.oneOf([0, 5, 30]));
  compute.duringPower = () => timeline.sleep(timeline.oneOf([1, 10, 60]));
  compute.faultFor = (kind: string) => {
    if (!stage.isStormy) return undefined;
    if (["start", "stop", "reset"].includes(kind) && timeline.chance(0.3))
      return { kind: timeline.oneOf(["passing", "throttled"]) };
    return timeline.chance(0.03) ? { kind: "passing", afterEffect: timeline.chance(0.5) } : undefined;
  };
  return { compute, guests, hostAt: ({ address }) => atAddress.get(address) };
}
