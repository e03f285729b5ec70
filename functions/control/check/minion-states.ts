import type { Diagnostic } from "../../errors/diagnostic.ts";
import type { LowState } from "../../language/sls/inputs.ts";
import { textsIn } from "../../language/values/leaves.ts";

const PACKAGE_OR_SERVICE = /^salt-(minion|master|syndic|api|proxy)(\.service)?$/;
const COMMAND = /\b(systemctl|service)\b.*\bsalt-minion\b|(^|[\s;&|]|bin\/)salt-call\s/;

/** What a state of each module names, if it manages Salt. Of `/etc/salt`, Seaspray reads only `grains`. */
const SIGNS: Record<string, RegExp | undefined> = {
  pkg: PACKAGE_OR_SERVICE,
  service: PACKAGE_OR_SERVICE,
  file: /^\/etc\/salt\/(minion|master|pki|proxy)/,
  pkgrepo: /saltproject|saltstack/i,
  cmd: COMMAND,
  cron: COMMAND,
};
const REMOVES = ["removed", "purged", "dead", "disabled", "masked", "absent"];

/** Finds the states that keep Salt's own daemons going. A minion that is left running would apply the tree as well. */
export function minionStates(declared: readonly LowState[]): Diagnostic[] {
  return declared.filter(managesSalt).map((low) => ({
    code: "manages-salt",
    at: low.position(),
    cause: `"${low.id}" manages Salt itself, which Seaspray does not need on a host.`,
    fix: "Remove it once the host has moved, so that no minion applies the tree as well.",
  }));
}

function managesSalt({ module, function: action, name, data }: LowState): boolean {
  const sign = Object.hasOwn(SIGNS, module) && !REMOVES.includes(action) ? SIGNS[module] : undefined;
  const named = textsIn([data.get("pkgs") ?? name, data.get("baseurl") ?? null]);
  return sign !== undefined && [...named].some((text) => sign.test(text));
}
