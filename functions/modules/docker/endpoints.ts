/** A container's connections to networks. */
import { isEqual, pickBy, union } from "es-toolkit";
import { type Command, Dict, str, type Value } from "../api.ts";
import { isBlank, isOnUsersNetwork, textsOf } from "./drift.ts";
import type { Engine } from "./engine.ts";
import { asAddress, asMapping, asTexts, form, itemsOf, pairsOf, reject } from "./forms.ts";
import type { Container, Endpoint, Fields } from "./objects.ts";
import type { Settings } from "./settings.ts";

export type Endpoints = Record<string, Endpoint>;

const OPTIONS = ["aliases", "links", "ipv4_address", "ipv6_address", "link_local_ips", "driver_opt"];

function asEndpoint(given: Value): Endpoint {
  const options = new Map(pairsOf(given ?? [], "="));
  for (const [key, value] of options) {
    if (!OPTIONS.includes(key)) reject(`has "${key}" for a network, which is not one of ${OPTIONS.join(", ")}`);
    if (value === null) reject(`has no value for a network's "${key}"`);
  }
  const addresses = (key: string): string[] => asTexts(options.get(key) ?? []).map(asAddress);
  const links = pairsOf(options.get("links") ?? [], ":", null);
  return {
    IPAMConfig: {
      IPv4Address: addresses("ipv4_address")[0],
      IPv6Address: addresses("ipv6_address")[0],
      LinkLocalIPs: addresses("link_local_ips"),
    },
    Aliases: asTexts(options.get("aliases") ?? []),
    Links: links.map(([name, alias]) => `${name}:${str(alias ?? name)}`),
    DriverOpts: asMapping(options.get("driver_opt") ?? []),
  };
}

export const networksArgument = form((value): Endpoints => {
  const entries = itemsOf(value).flatMap((item): [Value, Value][] =>
    item instanceof Dict ? [...item] : [[item, null]],
  );
  return Object.fromEntries(entries.map(([name, options]) => [str(name), asEndpoint(options)]));
}).describe(`All its networks. Each may have ${OPTIONS.join(", ")}.`);

/** The connection that a container is created with. */
export function firstEndpoints({ Config, HostConfig }: Settings): Endpoints {
  const mode = String(HostConfig["NetworkMode"]);
  return Config["NetworkDisabled"] || mode.startsWith("container:")
    ? {}
    : { [mode === "default" ? "bridge" : mode]: {} };
}

/** The connections that a container should end with. */
export function wantedEndpoints(networks: Endpoints | undefined, settings: Settings): Endpoints {
  const { HostConfig } = settings;
  const wanted = networks ?? firstEndpoints(settings);
  const mode = String(HostConfig["NetworkMode"]);
  const own = isOnUsersNetwork(HostConfig) && wanted[mode];
  if (!own) return wanted;
  return { ...wanted, [mode]: { ...own, Links: union(own.Links ?? [], textsOf(HostConfig["Links"])) } };
}

/** Gives its connections, with the aliases that the Engine gives every container set apart as `Own`. */
export function endpointsOf({ Id, Config, State, NetworkSettings }: Container): Endpoints {
  if (Config["NetworkDisabled"]) return {};
  const isOwn = (alias: string): boolean => alias === Id.slice(0, 12) || alias === Config["Hostname"];
  // The Engine goes on listing a connection that it failed to make, as when the address was taken.
  const hasFailed = (endpoint: Endpoint): boolean => State.Running && !State.Restarting && endpoint.EndpointID === "";
  const connections = Object.entries(NetworkSettings.Networks ?? {}).filter(([, endpoint]) => !hasFailed(endpoint));
  return Object.fromEntries(
    connections.map(([name, endpoint]) => [
      name,
      {
        ...endpoint,
        Aliases: endpoint.Aliases?.filter((alias) => !isOwn(alias)),
        Own: endpoint.Aliases?.filter(isOwn),
      },
    ]),
  );
}

/** What was chosen for a connection, as opposed to what the Engine assigned. Each part is null if it is not set. */
function choicesOf(endpoint: Endpoint = {}, except: unknown = []): Fields {
  const ignored = Array.isArray(except) ? except : [];
  const choices = {
    IPAMConfig: pickBy(endpoint.IPAMConfig ?? {}, (part) => !isBlank(part)),
    Aliases: endpoint.Aliases?.filter((alias) => !ignored.includes(alias)).toSorted(),
    Links: endpoint.Links?.map((link) => (link.includes(":") ? link : `${link}:${link}`)).toSorted(),
    DriverOpts: endpoint.DriverOpts,
  };
  return Object.fromEntries(Object.entries(choices).map(([key, part]) => [key, isBlank(part) ? null : part]));
}

/** The networks to which the container is connected in another way than it should be, or should not be at all. */
function wrongNetworks(actual: Endpoints, wanted: Endpoints): string[] {
  return union(Object.keys(actual), Object.keys(wanted)).filter((name) => {
    const [has, needs] = [actual[name], wanted[name]];
    return !has || !needs || !isEqual(choicesOf(has), choicesOf(needs, has["Own"]));
  });
}

export function connecting(engine: Engine, container: string, network: string, endpoint: Endpoint): Command {
  const { IPv4Address, IPv6Address, LinkLocalIPs } = endpoint.IPAMConfig ?? {};
  const options = {
    ip: IPv4Address ? [IPv4Address] : [],
    ip6: IPv6Address ? [IPv6Address] : [],
    "link-local-ip": LinkLocalIPs,
    alias: endpoint.Aliases,
    link: endpoint.Links,
    "driver-opt": Object.entries(endpoint.DriverOpts ?? {}).map((pair) => pair.join("=")),
  };
  const flags = Object.entries(options).flatMap(([flag, values]) =>
    (values ?? []).map((value) => `--${flag}=${value}`),
  );
  return engine.command("network", "connect", ...flags, "--", network, container);
}

export const disconnecting = (engine: Engine, container: string, network: string): Command =>
  engine.command("network", "disconnect", "--", network, container);

export function rewiring(engine: Engine, container: string, actual: Endpoints, wanted: Endpoints): Command[] {
  return wrongNetworks(actual, wanted).flatMap((name) => [
    ...(actual[name] ? [disconnecting(engine, container, name)] : []),
    ...(wanted[name] ? [connecting(engine, container, name, wanted[name])] : []),
  ]);
}

const ASSIGNED = ["IPAddress", "Gateway", "GlobalIPv6Address", "IPv6Gateway"];

const addressingOf = (endpoint?: Endpoint): string =>
  endpoint ? (choicesOf(endpoint)["IPAMConfig"] ? "static" : "automatic") : "not connected";

/** Describes a changed connection as Salt does: by its addresses if the Engine has assigned any, or else in words. */
function describeChange(before?: Endpoint, after?: Endpoint): Fields {
  const [old, now] = [choicesOf(before), choicesOf(after)];
  const changed = Object.keys(old).filter((key) => !isEqual(old[key], now[key]));
  const change: Fields = Object.fromEntries(changed.map((key) => [key, { old: old[key], new: now[key] }]));
  const [was, is] = [addressingOf(before), addressingOf(after)];
  if (was === is || (was !== "automatic" && is !== "automatic")) return change;
  const [side, automatic] = was === "automatic" ? ["old", before] : ["new", after];
  const assigned = ASSIGNED.filter((key) => automatic?.[key]);
  for (const key of assigned) change[key] = { old: null, new: null, [side]: automatic?.[key] };
  return assigned.length > 0 ? change : { ...change, IPConfiguration: { old: was, new: is } };
}

export function networkChanges(before: Endpoints, after: Endpoints): Fields | undefined {
  const wrong = wrongNetworks(before, after);
  if (wrong.length === 0) return undefined;
  return Object.fromEntries(wrong.map((name) => [name, describeChange(before[name], after[name])]));
}
