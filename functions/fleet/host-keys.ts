import type { HostKeyRecord, HostLogin } from "../ports/records.ts";
import { commitPlanned, create, key, type Key, remove, replace, type Store, update } from "../ports/store.ts";

/** The keys of roster hosts are pinned to an address and port, so renaming a host changes nothing. */
export type Endpoint = Pick<HostLogin, "address" | "port">;

export function endpointName({ address, port }: Endpoint): string {
  return `${address.includes(":") ? `[${address}]` : address}:${port}`.toLowerCase();
}

function pinOf(endpoint: Endpoint): Key<"hostKeys"> {
  return key("hostKeys", endpointName(endpoint));
}

export async function pinnedKey(store: Store, endpoint: Endpoint): Promise<string | undefined> {
  return (await store.get(pinOf(endpoint)))?.data.key;
}

/** Gives the key that ends up pinned, which is another if somebody else was first. */
export function pinKey(store: Store, { address, port }: Endpoint, hostKey: string, now: Date): Promise<string> {
  const at = pinOf({ address, port });
  return commitPlanned(store, async () => {
    const pinned = await store.get(at);
    if (pinned) return { writes: [], result: pinned.data.key };
    return { writes: [create(at, { address, port, key: hostKey, pinnedAt: now })], result: hostKey };
  });
}

/** Gives the key that was pinned, if any was. */
export function forgetKey(store: Store, endpoint: Endpoint): Promise<HostKeyRecord | undefined> {
  return commitPlanned(store, async () => {
    const pinned = await store.get(pinOf(endpoint));
    if (!pinned) return { writes: [], result: undefined };
    const copies = await store.query("hosts", { where: ["hostKey", "==", pinned.data.key] });
    const there = copies.filter(({ data }) => data.source === "roster" && endpointName(data) === pinned.key.id);
    return {
      writes: [remove(pinned), ...there.map((host) => update(host, { hostKey: undefined }))],
      result: pinned.data,
    };
  });
}

/** Copies the pins of `endpoints` from one store to another. Where both have one, the later decision stands. */
export async function carryKeys(from: Store, to: Store, endpoints: readonly Endpoint[]): Promise<void> {
  const keys = [...new Set(endpoints.map(endpointName))].map((name) => key("hostKeys", name));
  const ours = await from.getMany(keys);
  await commitPlanned(to, async () => {
    const theirs = await to.getMany(keys);
    const writes = ours.flatMap((pin, index) => {
      const other = theirs[index];
      return pin && (!other || other.data.pinnedAt < pin.data.pinnedAt) ? [replace(pin.key, other, pin.data)] : [];
    });
    return { writes, result: undefined };
  });
}
