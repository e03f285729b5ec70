import type { Diagnostic, Position } from "../../../errors/diagnostic.ts";
import { equals, isTruthy } from "../../values/compare.ts";
import { fromPlain } from "../../values/plain.ts";
import type { Dict, Value } from "../../values/value.ts";
import { type HonouredSetting, type Refusal, REFUSED } from "./table.ts";

/** These settings cannot be given to one host, because the tree is read once for all hosts. */
const OF_THE_TREE: Refusal = {
  names: ["file_ignore_glob", "file_ignore_regex", "gitfs_remotes", "ext_pillar", "vault"] satisfies HonouredSetting[],
  fix: "It holds for the whole tree, so set it at the top of master.",
};

export const theSetting = (name: string): string => `the setting ${name}`;

/**
 * Finds each setting that Salt would honour in this place and we would not. A `minion` file is read by
 * `seaspray call`, and a `host` is given `minion_opts` or `ssh_minion_opts`.
 */
export function refusedSettings(
  settings: Dict,
  place: "master" | "minion" | "host",
  positionOf: (name: string) => Position | undefined,
): Diagnostic[] {
  const refusals = REFUSED.filter(({ bearsOn, ofMinions }) => !bearsOn && !(ofMinions && place === "master"));
  const found = departures(place === "host" ? [...refusals, OF_THE_TREE] : refusals, (name) => settings.get(name));
  return found.map(([name, mistake]) => ({ ...mistake, at: positionOf(name) }));
}

/** Finds the mistakes in the settings that only some state modules read. `valueOf` looks in grains and pillar too. */
export function refusedFor(modules: ReadonlySet<string>, valueOf: (name: string) => Value | undefined): Diagnostic[] {
  const refusals = REFUSED.filter(({ bearsOn }) => bearsOn?.some((module) => modules.has(module)));
  return departures(refusals, valueOf).map(([, mistake]) => mistake);
}

function departures(
  refusals: readonly Refusal[],
  valueOf: (name: string) => Value | undefined,
): [name: string, Diagnostic][] {
  return refusals.flatMap(({ names, fix, usual }) =>
    names
      .filter((name) => !isUsual(valueOf(name) ?? null, usual))
      .map((name): [string, Diagnostic] => [
        name,
        {
          code: "unsupported-setting",
          cause: `The setting "${name}" is not supported.`,
          fix,
          lacks: theSetting(name),
        },
      ]),
  );
}

function isUsual(value: Value, usual: Refusal["usual"]): boolean {
  return value === null || (usual ? usual.some((one) => equals(fromPlain(one), value)) : !isTruthy(value));
}
