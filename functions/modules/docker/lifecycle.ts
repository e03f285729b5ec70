/** The steps that the container states share. */
import { type Action, allOf, type FactReader, type Plan, type Prober, refusal, sh, text } from "../api.ts";
import type { Fault } from "../shared/programs.ts";
import { creationRequest, textsOf } from "./drift.ts";
import { type Endpoints, firstEndpoints, networksArgument, rewiring, wantedEndpoints } from "./endpoints.ts";
import { type Engine, planOf, surveying } from "./engine.ts";
import { pullReport } from "./image-sources.ts";
import {
  type Container,
  containerNamed,
  type Fields,
  type Image,
  imageNamed,
  listContainers,
  networkNamed,
} from "./objects.ts";
import { type Settings, settingArguments, settingsOf } from "./settings.ts";

export const containerArguments = {
  name: text.describe("The container."),
  image: text.describe("Its image, which is pulled if the host lacks it."),
  networks: networksArgument,
  ...settingArguments,
};

export interface Wanted extends Fields {
  name: string;
  image: string;
  networks?: Endpoints;
}

export interface Survey {
  engine: Engine;
  settings: Settings;
  container?: Container;
  image?: Image;
  /** Why the container cannot be connected, or "". */
  lackingNetworks: string;
}

/** The Engine stores container:NAME with that container's ID, so a container is made again when the other has been. */
async function withPeerIds({ Config, HostConfig }: Settings, engine: Engine, host: FactReader): Promise<Settings> {
  const modes = ["NetworkMode", "PidMode", "IpcMode"].map(async (field) => {
    const name = /^container:(.+)/.exec(String(HostConfig[field]))?.[1];
    const peer = name === undefined ? undefined : await containerNamed(name, engine, host);
    return [field, peer ? `container:${peer.Id}` : HostConfig[field]] as const;
  });
  return { Config, HostConfig: { ...HostConfig, ...Object.fromEntries(await Promise.all(modes)) } };
}

/**
 * The Engine goes on listing a link to a container that has been replaced, and then cannot start the one that links.
 * A link that works gives its target a further name.
 */
async function withLiveLinks(container: Container, engine: Engine, host: FactReader): Promise<Container> {
  const links = textsOf(container.HostConfig["Links"]);
  if (links.length === 0) return container;
  const names = (await listContainers(true, engine, host)).flatMap(({ Names }) => Names);
  const Links = links.filter((link) => names.includes(link.split(":")[1]!));
  return { ...container, HostConfig: { ...container.HostConfig, Links } };
}

async function survey(wanted: Wanted, given: Settings, engine: Engine, host: FactReader): Promise<Survey> {
  const names = Object.keys(wanted.networks ?? {});
  const [settings, container, image, networks] = await Promise.all([
    withPeerIds(given, engine, host),
    containerNamed(wanted.name, engine, host).then((found) => found && withLiveLinks(found, engine, host)),
    imageNamed(wanted.image, engine, host),
    Promise.all(names.map((name) => networkNamed(name, engine, host))),
  ]);
  const missing = names.filter((_name, index) => !networks[index]).join(", ");
  return {
    engine,
    settings,
    container,
    image,
    lackingNetworks: missing && `The following networks are not present: ${missing}`,
  };
}

export function probeContainer(wanted: Wanted, host: Prober): Promise<Survey | Fault> {
  const settings = settingsOf(wanted);
  return surveying(host, (engine) => survey(wanted, settings, engine, host));
}

/** Creates a container and connects it, or else leaves none. It prints the Engine's reply, which has the ID. */
export function creating(engine: Engine, name: string, wanted: Wanted, settings: Settings): Action {
  const path = `/containers/create?name=${encodeURIComponent(name)}`;
  const { run, stdin } = engine.post(path, creationRequest(wanted.image, settings));
  const connect = allOf(rewiring(engine, name, firstEndpoints(settings), wantedEndpoints(wanted.networks, settings)));
  return {
    run: sh`${run} && { ${connect} || { ${engine.command("rm", "-v", "--", name)} >/dev/null; false; }; }`,
    stdin,
  };
}

export function stopping(engine: Engine, container: Container, seconds?: number | null): Action {
  const { Id, State } = container;
  const stop = engine.command("stop", ...(typeof seconds === "number" ? ["-t", String(seconds)] : []), Id);
  return { run: allOf([...(State.Paused ? [engine.command("unpause", Id)] : []), stop]) };
}

/** Removes a stopped container. The daemon itself removes one that has auto_remove, soon after it has stopped. */
export function removing(engine: Engine, { Id, HostConfig }: Container): Action {
  const remove = engine.command("rm", Id);
  if (HostConfig["AutoRemove"] !== true) return { run: remove };
  const isThere = sh`${engine.command("container", "inspect", Id)} >/dev/null 2>&1`;
  return {
    run: sh`for try in 1 2 3 4 5 6 7 8 9 10; do ${remove} 2>/dev/null || ! ${isThere} && exit; sleep 1; done; ${remove}`,
  };
}

/** Pulls the image, and goes on to the plan that `then` makes with it and with the report of the pull. */
export function afterPulling(
  name: string,
  engine: Engine,
  preview: Plan["preview"],
  then: (image: Image, pulled: object) => Plan,
): Plan {
  const pull = engine.action("pull", "--", name);
  return planOf([pull], `Failed to pull ${name}`, {
    preview,
    conclude: () => ({ result: true, comment: "" }),
    async next([reply], host) {
      const image = await imageNamed(name, engine, host);
      return image
        ? then(image, pullReport(reply!.stdout.toString(), engine))
        : refusal(`Image '${name}' is not present after its pull`);
    },
  });
}
