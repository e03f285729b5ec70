import type { FunctionCall } from "../engine/context.ts";
import { dictFromStored, toStoredJson } from "../fleet/stored-json.ts";
import type { Vault } from "../fleet/vault.ts";
import { Dict, type Value } from "../values/value.ts";

const HIDDEN = "<hidden>";

/** Keywords that carry secrets by design. */
const SECRET_KEYWORD = /^(pillar|env|stdin|password_hash)$|(^|_)pass$|(password|passwd|secret|token)$/;

export function callJson({ function: name, args, kwargs }: FunctionCall, options?: { sortKeys: boolean }): string {
  return toStoredJson(Dict.of({ function: name, args, kwargs }), options);
}

export function openCall(sealedCall: Uint8Array, vault: Vault): FunctionCall {
  const call = dictFromStored(vault.open(sealedCall));
  return {
    function: call.get("function") as string,
    args: call.get("args") as Value[],
    kwargs: call.get("kwargs") as Dict,
  };
}

/** At any depth, because `schedule.add` carries its job's keywords inside its own. */
export function withSecretsHidden(kwargs: Dict): Dict {
  const shown = (name: Value, value: Value): Value =>
    typeof name === "string" && SECRET_KEYWORD.test(name)
      ? HIDDEN
      : value instanceof Dict
        ? withSecretsHidden(value)
        : value;
  return new Dict(Array.from(kwargs, ([name, value]) => [name, shown(name, value)]));
}

/** As Salt's job cache lists them: keywords last, in one marked mapping. */
export function shownArguments({ args, kwargs }: FunctionCall): Value[] {
  return kwargs.size === 0 ? args : [...args, withSecretsHidden(kwargs).set("__kwarg__", true)];
}
