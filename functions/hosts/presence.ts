import type { HostRecord } from "../ports/records/hosts.ts";

/** Salt asks who is connected to the master, and a host's last run is the nearest to that which needs no login. */
export function wasReached({ status, lastResult, unreachable }: HostRecord): boolean {
  return status === "ready" && lastResult !== undefined && lastResult.status !== "unreachable" && !unreachable;
}
