import { allOf, type Command, Dict, type Plan, sh } from "../api.ts";
import type { Arguments, Checkable } from "./arguments.ts";
import { scriptFor } from "./checkout.ts";
import { planScript } from "./run.ts";

/**
 * Updates submodules, and follows changes of their addresses. Git copies a submodule's address into the checkout once,
 * and `update` never looks at .gitmodules again. `sync` copies it afresh, but would also undo a mirror that somebody
 * chose for this host. So `sync` is used for the addresses that changed since the commit `previous`, and otherwise only
 * when the old ones no longer work. A nested submodule's address is known only once its parent has moved, so that
 * repair goes down one level at a time.
 */
export function updatingSubmodules(
  { force_reset: mayReset }: Pick<Arguments, "force_reset">,
  previous?: string,
): Command {
  const update = sh`git submodule -q update --init ${mayReset === true || (mayReset && previous) ? ["--force"] : []}`;
  const follow = sh`cd "$toplevel" && key=submodule.$name.url &&
    { [ "$(git config --blob ${`${previous}:.gitmodules`} "$key" 2>/dev/null)" = "$(git config -f .gitmodules "$key")" ] ||
      git submodule -q sync -- "$sm_path"; }`;
  const repair = sh`git submodule -q sync && ${update}`;
  return sh`${previous ? sh`git submodule -q foreach ${follow.text} && ` : []}
    { ${update} --recursive 2>/dev/null || { ${repair} && git submodule -q foreach --recursive ${repair.text}; }; }`;
}

/** Plans an update of submodules alone. Git skips one that has `update = none`, so there may be nothing to do. */
export function planSubmodules(given: Checkable & Pick<Arguments, "force_reset">, otherwise: string): Plan {
  const status = sh`git submodule status --recursive`;
  const steps = [
    sh`cd ${given.target}`,
    sh`old=$(${status})`,
    updatingSubmodules(given),
    sh`[ "$old" = "$(${status})" ] || echo moved`,
  ];
  const changes = Dict.of({ submodules: "updated" });
  return planScript(scriptFor(given, allOf(steps)), { comment: "Submodules would be updated", changes }, (output) =>
    output.endsWith("moved") ? { comment: "Submodules were updated", changes } : { comment: otherwise },
  );
}
