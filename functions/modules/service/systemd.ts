import { type Command, defineFact, linesOf, partsOf, sh } from "../api.ts";
import type { InitSystem, Status } from "./init-system.ts";

const UNIT_TYPE = /\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$/;

const unitOf = (name: string): string => (UNIT_TYPE.test(name) ? name : `${name}.service`);

export const daemonReload = sh`systemctl daemon-reload`;

export function masking(verb: "mask" | "unmask", name: string, isRuntime: boolean): Command {
  return sh`systemctl ${isRuntime ? ["--runtime"] : []} ${verb} -- ${unitOf(name)}`;
}

// is-enabled is asked about the unit's own name, because for an alias it says only that it is an alias.
// NeedDaemonReload misses a new drop-in folder and a new unit that overrides a package's, so those are looked for.
const statusFact = defineFact<Status>({
  describe: (unit) => `learn the status of ${unit}`,
  ask: (units) => sh`for unit in ${units}; do
      shown=$(systemctl show -p Id -p LoadState -p ActiveState -p NeedDaemonReload -p FragmentPath -p DropInPaths -- "$unit") || exit
      id=\${shown#*Id=}; id=\${id%%[[:space:]]*}
      printf '%s\nBoot=%s\n' "$shown" "$(systemctl is-enabled -- "$id" 2>/dev/null)"
      [ ! -e "/etc/systemd/system/$unit" ] || echo File=yes
      for file in "/etc/systemd/system/$id" "/etc/systemd/system/$id.d"/*.conf; do
        [ -L "$file" ] || [ ! -s "$file" ] || case $shown in *"$file"*) ;; *) echo Unread=yes ;; esac
      done
      [ "$(readlink "/etc/systemd/system/$unit")" != /dev/null ] || echo Masked=yes
      [ "$(readlink "/run/systemd/system/$unit")" != /dev/null ] || echo RuntimeMasked=yes
      printf '\0'
    done`,
  parse: (output) => partsOf(output).map(statusOf),
});

function statusOf(entry: string): Status {
  const lines = new Set(linesOf(entry));
  const is = (key: string, ...values: string[]): boolean => values.some((value) => lines.has(`${key}=${value}`));
  const isUnknown = is("LoadState", "not-found");
  const isNewLink = (isUnknown && is("File", "yes")) || (is("Masked", "yes") && !is("LoadState", "masked"));
  const isStatic = is("Boot", "static", "generated", "transient");
  return {
    isAvailable: !isUnknown || is("File", "yes"),
    isRunning: is("ActiveState", "active", "reloading", "refreshing"),
    isStarting: is("ActiveState", "activating"),
    isEnabled: isStatic || is("Boot", "enabled", "enabled-runtime", "indirect"),
    isStatic,
    isStale: is("NeedDaemonReload", "yes") || is("Unread", "yes") || isNewLink,
    isMasked: is("Masked", "yes"),
    isRuntimeMasked: is("RuntimeMasked", "yes"),
  };
}

/** Lists the units whose files are in a state, or all of them for "". */
const unitsFact = defineFact<string[]>({
  describe: () => "list the services",
  ask: () => sh`systemctl list-unit-files --no-legend --full`,
  parse: (output, states) =>
    states.map((state) =>
      linesOf(output)
        .filter((line) => state === "" || line.split(/\s+/)[1] === state)
        .map((line) => line.replace(/(\.service)? .*/, "")),
    ),
});

export const systemd: InitSystem = {
  all: unitsFact(""),
  atBoot: unitsFact,
  status: (name) => statusFact(unitOf(name)),
  control: (verb, name, options) => sh`systemctl ${options?.no_block ? ["--no-block"] : []} ${verb} -- ${unitOf(name)}`,
};
