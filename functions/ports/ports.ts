import type { Bus } from "./bus.ts";
import type { Clock } from "./clock.ts";
import type { Compute } from "./compute.ts";
import type { Log } from "./log.ts";
import type { Secrets } from "./secrets.ts";
import type { Store } from "./store.ts";

export interface Ports {
  readonly store: Store;
  readonly bus: Bus;
  readonly clock: Clock;
  readonly compute: Compute;
  readonly secrets: Secrets;
  readonly log: Log;
}
