/** Virtual hosts and plugins, each of which is simply there or not. */
import { defineState, Dict, type StateFunction, text, unchanged, z } from "../api.ts";
import { Fault, orFault, runas } from "../shared/programs.ts";
import { changingBroker, definitionsOn, pluginCommand, pluginsOn, telling } from "./control.ts";

const changesOf = (name: string, isWanted: boolean): Dict =>
  Dict.of(isWanted ? { old: "", new: name } : { old: name, new: "" });

function vhostState(isWanted: boolean): StateFunction {
  const [command, done] = isWanted ? ["add_vhost", "created"] : ["delete_vhost", "removed"];
  return defineState(`rabbitmq_vhost.${isWanted ? "present" : "absent"}`, {
    summary: isWanted ? "Makes a RabbitMQ virtual host." : "Deletes a RabbitMQ virtual host, with all its queues.",
    args: z.object({ name: text.describe("The virtual host."), runas }),
    probe: (args, host) => orFault(definitionsOn(args.runas, host)),
    plan({ name, runas: user }, found) {
      const label = `Virtual Host '${name}'`;
      const preview = `${label} will be ${done}.`;
      if (found instanceof Fault) return found.pending(preview);
      if (found.vhosts.some((vhost) => vhost.name === name) === isWanted)
        return unchanged(`${label} ${isWanted ? "already exists" : "is not present"}.`);
      const action = telling(user, [command, "--", name]);
      return changingBroker([action], changesOf(name, isWanted), preview, `${label} was ${done}.`);
    },
  });
}

function pluginState(isWanted: boolean): StateFunction {
  const verb = isWanted ? "enable" : "disable";
  return defineState(`rabbitmq_plugin.${verb}d`, {
    summary: isWanted ? "Enables a RabbitMQ plugin." : "Disables a RabbitMQ plugin, and those that need it.",
    args: z.object({ name: text.describe("The plugin."), runas }),
    probe: (args, host) => orFault(pluginsOn(args.runas, "enabled", host)),
    plan({ name, runas: user }, enabled) {
      const preview = `Plugin '${name}' is set to be ${verb}d.`;
      if (enabled instanceof Fault) return enabled.pending(preview);
      if (enabled.includes(name) === isWanted) return unchanged(`Plugin '${name}' is already ${verb}d.`);
      const action = { run: pluginCommand(user, [verb, "--", name]) };
      return changingBroker([action], changesOf(name, isWanted), preview, `Plugin '${name}' was ${verb}d.`);
    },
  });
}

export const switchStates = [vhostState(true), vhostState(false), pluginState(true), pluginState(false)];
