/**
 * The `service` module. This file is what it needs of an init system, which `systemd.ts` and `scripts.ts` (SysV and
 * OpenRC) provide. `survey.ts` detects the init system and reads a service's status. The states are in `running.ts`
 * (running or dead) and `boot.ts` (enabled or masked), and the execution functions in `functions.ts`.
 */
import type { Command, Fact } from "../api.ts";

export interface Status {
  isAvailable: boolean;
  isRunning: boolean;
  /** Whether the service is on its way up, as one that keeps crashing and restarting is. */
  isStarting?: boolean;
  isEnabled: boolean;
  /** Whether the service has no place in the boot sequence that could be switched on or off. */
  isStatic?: boolean;
  /** Whether the service's definition has changed since the init system read it. */
  isStale?: boolean;
  isMasked?: boolean;
  isRuntimeMasked?: boolean;
}

export type Verb = "start" | "stop" | "restart" | "reload" | "force-reload" | "enable" | "disable";

/** What the service module needs of an init system. */
export interface InitSystem {
  readonly all: Fact<string[]>;
  /** The services that are set to start at boot, or set not to. */
  atBoot(state: "enabled" | "disabled"): Fact<string[]>;
  status(name: string): Fact<Status>;
  control(verb: Verb, name: string, options?: { no_block?: boolean }): Command;
}
