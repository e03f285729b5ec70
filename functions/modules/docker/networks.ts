import { compact } from "es-toolkit";
import {
  type Action,
  defineState,
  dictFromPlain,
  type FactReader,
  fail,
  type Plan,
  refusal,
  reporting,
  sh,
  unchanged,
} from "../api.ts";
import { Fault } from "../shared/programs.ts";
import { isBlank } from "./drift.ts";
import { connecting, disconnecting, endpointsOf } from "./endpoints.ts";
import { type Engine, planOf, surveying } from "./engine.ts";
import { type NetworkArguments, networkArguments, networkDrift, networkRequest } from "./network-settings.ts";
import { type Container, containerNamed, listContainers, type Network, networkNamed } from "./objects.ts";

interface Found {
  engine: Engine;
  network?: Network;
  /** The containers that are connected. A stopped one counts, as it could not start once its network had gone. */
  members: Container[];
}

async function look(name: string, engine: Engine, host: FactReader): Promise<Found> {
  const [network, all] = await Promise.all([networkNamed(name, engine, host), listContainers(true, engine, host)]);
  const connected = all.filter(({ NetworkSettings }) => network && NetworkSettings.Networks?.[network.Name]);
  const members = await Promise.all(connected.map(({ Id }) => containerNamed(Id, engine, host)));
  return { engine, network, members: compact(members).filter((one) => network && endpointsOf(one)[network.Name]) };
}

const namesOf = (containers: readonly Container[]): string[] | undefined =>
  containers.length > 0 ? containers.map(({ Name }) => Name.slice(1)) : undefined;

const isAmong = (containers: readonly Container[], { Id }: Container): boolean =>
  containers.some((one) => one.Id === Id);

function removing(name: string, { engine, members }: Found): Action[] {
  // Docker would refuse only after the containers had been cut off.
  if (["bridge", "host", "none"].includes(name)) fail(`Docker's own network '${name}' cannot be changed or removed.`);
  return [
    ...members.map(({ Id }) => ({ run: disconnecting(engine, Id, name) })),
    engine.action("network", "rm", "--", name),
  ];
}

/** Connects a container as it was before, or without its fixed addresses if the new network has no place for them. */
function joining(engine: Engine, name: string, container: Container): Action {
  const endpoint = endpointsOf(container)[name] ?? {};
  const connect = (how: typeof endpoint): Action["run"] => connecting(engine, container.Id, name, how);
  return {
    run: isBlank(endpoint.IPAMConfig)
      ? connect(endpoint)
      : sh`${connect(endpoint)} || ${connect({ ...endpoint, IPAMConfig: null })}`,
  };
}

function planPresent(args: NetworkArguments, found: Found & { listed: (Container | undefined)[] }): Plan {
  const { name } = args;
  const { engine, network, members } = found;
  const request = networkRequest(args);
  const drift = network && networkDrift(request, network);
  const isReplaced = !isBlank(drift);
  const skipped = args.containers?.filter((_one, index) => !found.listed[index]?.State.Running).join(", ");
  const warned = skipped ? { warnings: [`The following containers do not exist or are not running: ${skipped}.`] } : {};
  const listed = compact(found.listed).filter((one) => one.State.Running || isAmong(members, one));
  const kept = args.containers ? listed : args.reconnect ? members : [];
  const joiners = isReplaced ? kept : listed.filter((one) => !isAmong(members, one));
  const actions = [
    ...(isReplaced ? removing(name, found) : []),
    ...(isReplaced || !network ? [engine.post("/networks/create", request)] : []),
    ...joiners.map((container) => joining(engine, name, container)),
  ];
  const asSpecified = `Network '${name}' already exists, and is configured as specified`;
  if (actions.length === 0) return reporting({ result: true, comment: asSpecified, ...warned });
  const changes = {
    ...(isReplaced && { [name]: drift, recreated: true }),
    ...(!network && { created: true }),
    connected: namesOf(joiners.filter((one) => !isAmong(members, one))),
    reconnected: namesOf(joiners.filter((one) => isAmong(members, one))),
    disconnected: namesOf(isReplaced ? members.filter((one) => !isAmong(joiners, one)) : []),
  };
  const [preview, comment] = isReplaced
    ? ["Network would be recreated with new config", `Network '${name}' was replaced with updated config`]
    : network
      ? ["Containers would be connected", asSpecified]
      : ["Network will be created", `Network '${name}' created`];
  return planOf(actions, `Failed to set up network '${name}'`, {
    preview: () => ({
      result: null,
      comment: preview,
      changes: dictFromPlain(isReplaced ? { [name]: drift } : {}),
      ...warned,
    }),
    conclude: () => ({ result: true, comment, changes: dictFromPlain(changes), ...warned }),
  });
}

export const networkPresent = defineState("docker_network.present", {
  summary: "Makes a Docker network, and makes it again if its settings differ.",
  args: networkArguments,
  unsupported: ["skip_translate", "ipam"],
  runsNoCommand: true,
  probe: ({ name, containers = [] }, host) =>
    surveying(host, async (engine) => ({
      ...(await look(name, engine, host)),
      listed: await Promise.all(containers.map((one) => containerNamed(one, engine, host))),
    })),
  plan: (args, found) => (found instanceof Fault ? found.pending("Network will be created") : planPresent(args, found)),
});

export const networkAbsent = defineState("docker_network.absent", {
  summary: "Disconnects a Docker network's containers, and removes it.",
  args: networkArguments.pick({ name: true }),
  runsNoCommand: true,
  probe: ({ name }, host) => surveying(host, (engine) => look(name, engine, host)),
  plan({ name }, found) {
    if (found instanceof Fault) return refusal(found.reason);
    if (!found.network) return unchanged(`Network '${name}' already absent`);
    const changes = dictFromPlain({ disconnected: namesOf(found.members), removed: true });
    return planOf(removing(name, found), "Failed to remove network", {
      preview: () => ({ result: null, comment: `Network '${name}' will be removed` }),
      conclude: () => ({ result: true, comment: `Removed network '${name}'`, changes }),
    });
  },
});
