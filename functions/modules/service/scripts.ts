import { type Command, defineFact, type Fact, linesOf, sh } from "../api.ts";
import type { InitSystem, Status } from "./init-system.ts";

/** The init systems whose services are scripts in /etc/init.d. */

const allFact = defineFact<string[]>({
  describe: () => "list the services",
  ask: () =>
    sh`for script in /etc/init.d/*; do [ ! -f "$script" ] || [ ! -x "$script" ] || echo "\${script##*/}"; done`,
  parse: (output) => [linesOf(output)],
});

/** Defines a status fact from two shell tests, each of which is about the service "$name". */
function defineStatusFact(isRunning: Command, isEnabled: Command): (name: string) => Fact<Status> {
  return defineFact<Status>({
    describe: (name) => `learn the status of ${name}`,
    ask: (names) => sh`for name in ${names}; do
        if [ -x "/etc/init.d/$name" ]; then
          printf available
          if { ${isRunning}; } >/dev/null 2>&1; then printf ' running'; fi
          if { ${isEnabled}; } >/dev/null 2>&1; then printf ' enabled'; fi
        fi; echo
      done`,
    parse: (output) =>
      linesOf(output).map((line) => ({
        isAvailable: line.includes("available"),
        isRunning: line.includes("running"),
        isEnabled: line.includes("enabled"),
      })),
  });
}

/** Defines the list of the services that do, or do not, pass `isEnabled`. It runs none of their scripts. */
function defineBootFact(isEnabled: Command): InitSystem["atBoot"] {
  return defineFact<string[]>({
    describe: (state) => `list the ${state} services`,
    ask: () => sh`for script in /etc/init.d/*; do
        [ -f "$script" ] && [ -x "$script" ] || continue
        name=\${script##*/}
        if { ${isEnabled}; } >/dev/null 2>&1; then echo "enabled $name"; else echo "disabled $name"; fi
      done`,
    parse: (output, states) =>
      states.map((state) =>
        linesOf(output).flatMap((line) => (line.startsWith(state) ? line.slice(state.length + 1) : [])),
      ),
  });
}

const HAS_START_LINK = sh`ls /etc/rc[2-5S].d/S[0-9][0-9]"$name" 2>/dev/null | grep .`;
const IS_IN_RUNLEVEL = sh`ls -d /etc/runlevels/*/"$name"`;

/** Runs an init script with both outputs in a file. Scripts complain on either, and a daemon would hold a pipe open. */
function detached(command: Command): Command {
  return sh`(
    said=$(mktemp) || exit
    trap 'rm -f "$said"' EXIT
    (${command}) >"$said" 2>&1 || { cat "$said" >&2; exit 1; }
  )`;
}

/** Calls a script in /etc/init.d. As at boot, it gets none of the login's environment. */
const script = (name: Command | string, verb: string): Command =>
  sh`(cd / && env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin /etc/init.d/${name} ${verb})`;

export const sysv: InitSystem = {
  all: allFact(),
  atBoot: defineBootFact(HAS_START_LINK),
  status: defineStatusFact(script(sh`"$name"`, "status"), HAS_START_LINK),
  control(verb, name) {
    if (verb !== "enable" && verb !== "disable") return detached(script(name, verb));
    return detached(sh`
      if command -v update-rc.d >/dev/null; then update-rc.d ${name} defaults && update-rc.d ${name} ${verb}
      else chkconfig ${name} ${verb === "enable" ? "on" : "off"}; fi`);
  },
};

export const openrc: InitSystem = {
  all: allFact(),
  atBoot: defineBootFact(IS_IN_RUNLEVEL),
  status: defineStatusFact(sh`rc-service "$name" status`, IS_IN_RUNLEVEL),
  control(verb, name) {
    if (verb === "enable") return detached(sh`rc-update add ${name} default`);
    if (verb === "disable") {
      return detached(sh`cd /etc/runlevels && for level in *; do
          [ ! -L "$level"/${name} ] || rc-update delete ${name} "$level" || exit
        done`);
    }
    // A service that has crashed counts as started, and would refuse to start.
    const reset = verb === "start" ? sh`rc-service ${name} status | grep -q crashed && rc-service ${name} zap;` : [];
    return detached(sh`${reset} rc-service ${name} ${verb === "force-reload" ? "restart" : verb}`);
  },
};
