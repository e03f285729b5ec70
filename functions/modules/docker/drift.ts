/**
 * Compares a container with its settings. The Engine fills in from the image and from its own configuration, and drops
 * limits that the kernel lacks, so neither side can be taken as it stands.
 */
import { createHash } from "node:crypto";
import { resolve } from "node:path/posix";
import { isEqual, isPlainObject, mapValues, omit, pick, pickBy, sortBy } from "es-toolkit";
import type { Container, Fields, Image } from "./objects.ts";
import type { Settings } from "./settings.ts";

/** Fields that the daemon's configuration may fill in, or add to. */
const DEFAULTED = ["CgroupnsMode", "IpcMode", "LogConfig", "MemorySwap", "Runtime", "ShmSize", "Ulimits", "MacAddress"];

/** Fields that the daemon leaves empty if the kernel has no such limit. */
const DROPPABLE = `BlkioWeight BlkioWeightDevice BlkioDeviceReadBps BlkioDeviceReadIOps BlkioDeviceWriteBps
  BlkioDeviceWriteIOps CpuPeriod CpuQuota CpuShares CpusetCpus CpusetMems Memory MemoryReservation MemorySwap
  MemorySwappiness OomKillDisable PidsLimit`.split(/\s+/);

/**
 * This label holds a digest of what was asked for in those fields. It tells a value that the daemon chose or dropped
 * from one that the state no longer has, or has yet to get.
 */
const LABEL = "seaspray.settings";

function digestOf({ Config, HostConfig }: Settings): string | undefined {
  const asked = JSON.stringify(pick({ ...Config, ...HostConfig }, [...DEFAULTED, ...DROPPABLE]));
  return asked === "{}" ? undefined : createHash("sha256").update(asked).digest("hex").slice(0, 16);
}

export const textsOf = (value: unknown): string[] => (Array.isArray(value) ? value.map(String) : []);
const fieldsOf = (value: unknown): Fields => (isPlainObject(value) ? value : {});
const textOf = (value: unknown): string => (typeof value === "string" ? value : "");
const nameOf = (variable: string): string => variable.split("=")[0]!;
const boundPaths = (binds: unknown): string[] => textsOf(binds).flatMap((bind) => bind.split(":")[1] ?? []);

/** The body of the request that creates a container. */
export function creationRequest(image: string, settings: Settings): object {
  const { Config, HostConfig } = settings;
  const attaches = Config["AttachStdout"] === true;
  const takesInput = attaches && Config["OpenStdin"] === true;
  return {
    ...Config,
    Image: image,
    AttachStderr: attaches,
    AttachStdin: takesInput,
    StdinOnce: takesInput,
    Labels: { ...fieldsOf(Config["Labels"]), [LABEL]: digestOf(settings) },
    HostConfig,
  };
}

/** Gives the Config that the Engine makes of the given one and the image's. */
function withImage(given: Fields, image: Fields): Fields {
  const merged = (field: string): Fields => ({ ...fieldsOf(image[field]), ...fieldsOf(given[field]) });
  const variables = textsOf(given["Env"]);
  const inherited = textsOf(image["Env"]).filter((variable) => !variables.map(nameOf).includes(nameOf(variable)));
  const keepsCommand = isBlank(given["Cmd"]) && textsOf(given["Entrypoint"]).length === 0;
  return {
    ...given,
    ...Object.fromEntries(["User", "WorkingDir", "StopSignal"].map((field) => [field, given[field] || image[field]])),
    ...Object.fromEntries(["Labels", "ExposedPorts", "Volumes", "Healthcheck"].map((field) => [field, merged(field)])),
    Env: [...variables, ...inherited],
    Entrypoint: given["Entrypoint"] ?? image["Entrypoint"],
    Cmd: keepsCommand ? image["Cmd"] : given["Cmd"],
  };
}

/** On a network that a user made, links belong to the connection, and the Engine drops the container's own. */
export const isOnUsersNetwork = (hostConfig: Fields): boolean =>
  !/^(?:(?:default|bridge|host|none)$|container:)/.test(textOf(hostConfig["NetworkMode"]));

/** Gives what the container would have if it were made now, apart from the daemon's defaults. */
function expectedOf({ Config, HostConfig }: Settings, found: Container, image: Image): Settings {
  const isHosts = (field: string): boolean => HostConfig[field] === "host";
  const sharesName = isHosts("UTSMode") || /^(?:host$|container:)/.test(textOf(HostConfig["NetworkMode"]));
  const names = sharesName ? found.Config : { Hostname: found.Id.slice(0, 12) };
  // The daemon turns SELinux labels off for a container that shares so much with the host.
  const isUnlabelled = HostConfig["Privileged"] === true || isHosts("PidMode") || isHosts("IpcMode");
  const added = textsOf(found.HostConfig["SecurityOpt"]).filter((option) => isUnlabelled && option === "label=disable");
  return {
    Config: {
      ...withImage(Config, image.Config ?? {}),
      Hostname: Config["Hostname"] || names["Hostname"],
      Domainname: Config["Domainname"] || names["Domainname"],
    },
    HostConfig: {
      ...(isOnUsersNetwork(HostConfig) ? omit(HostConfig, ["Links"]) : HostConfig),
      SecurityOpt: [...textsOf(HostConfig["SecurityOpt"]), ...added],
    },
  };
}

export function isBlank(value: unknown): boolean {
  return !value || (typeof value === "object" && Object.keys(value).length === 0);
}

const capabilities = (value: unknown): string[] =>
  textsOf(value).map((name) => name.toUpperCase().replace(/^CAP_/, ""));
const evenZero = (value: unknown): string => (typeof value === "number" && value !== -1 ? String(value) : "");

/** Brings the ways in which the Engine may write a field to one. */
const NORMAL_FORMS: Record<string, (value: unknown, container: Container) => unknown> = {
  CapAdd: capabilities,
  CapDrop: capabilities,
  Entrypoint: (value) => (isEqual(value, [""]) ? [] : value),
  ExposedPorts: (value) => Object.keys(fieldsOf(value)),
  Healthcheck: (value) => pickBy(fieldsOf(value), (part) => !isBlank(part)),
  Labels: (value) => omit(fieldsOf(value), [LABEL]),
  Links: (value) => textsOf(value).map((link) => link.replace(/^\/(.*):.*\//, "$1:")),
  MacAddress: (value) => textOf(value).toLowerCase(),
  MemorySwappiness: evenZero,
  NetworkMode: (value) => (value === "default" ? "bridge" : value),
  PidsLimit: (value) => (value === -1 ? 0 : value),
  PortBindings: (value) => mapValues(fieldsOf(value), inAnyOrder),
  RestartPolicy: (value) => pickBy(fieldsOf(value), (part) => part !== "no" && !isBlank(part)),
  StopTimeout: (value) => (typeof value === "number" ? String(value) : ""),
  // Salt also lists the target of each bind as a volume, to no effect.
  Volumes: (value, { HostConfig }) => Object.keys(omit(fieldsOf(value), boundPaths(HostConfig["Binds"]))),
  WorkingDir: (value) => resolve("/", textOf(value)),
};

const ORDERED = ["Cmd", "Entrypoint", "Dns", "DnsSearch"];

function inAnyOrder(value: unknown): unknown {
  if (!Array.isArray(value)) return value;
  const keyOf = (item: unknown): string =>
    JSON.stringify(isPlainObject(item) ? sortBy(Object.entries(item), [0]) : item);
  return [...new Set(value.map(keyOf))].toSorted();
}

/** Whether all that is set in `part` is in `whole`. */
function isWithin(part: unknown, whole: unknown): boolean {
  if (isBlank(part)) return true;
  if (Array.isArray(part)) return part.every((item) => textsOf(whole).includes(String(item)));
  if (isPlainObject(part)) return Object.entries(part).every(([key, inner]) => isWithin(inner, fieldsOf(whole)[key]));
  return part === whole;
}

/** Whether the container was made with these settings, with others, or with no record of them. */
type Origin = "same" | "other" | "unknown";

function matches(field: string, wanted: unknown, actual: unknown, container: Container, origin: Origin): boolean {
  const [left, right] = [wanted, actual].map((value) => {
    const normal = NORMAL_FORMS[field]?.(value, container) ?? value;
    return ORDERED.includes(field) ? normal : inAnyOrder(normal);
  });
  if (isBlank(left) ? isBlank(right) : isEqual(left, right)) return true;
  const wasDropped = isBlank(right) || (field === "MemorySwap" && right === -1);
  if (origin === "same" && wasDropped && DROPPABLE.includes(field)) return true;
  return origin !== "other" && DEFAULTED.includes(field) && isWithin(left, right);
}

export const changeOf = (old: unknown, wanted: unknown): object => ({
  old: old ?? null,
  new: wanted ?? (old === true ? false : null),
});

/** Names the variables that differ, and hides their values. */
function variableChange(old: string[], wanted: string[]): object {
  const only = (these: string[], those: string[]): string[] =>
    these.filter((variable) => !those.includes(variable)).map((variable) => `${nameOf(variable)}=**********`);
  return { old: only(old, wanted), new: only(wanted, old) };
}

/** Gives the old and the new value of each field that differs, under Config and HostConfig. */
export function driftOf(settings: Settings, found: Container, image: Image): Record<string, Fields> {
  const recorded = fieldsOf(found.Config["Labels"])[LABEL];
  const origin = recorded === undefined ? "unknown" : recorded === digestOf(settings) ? "same" : "other";
  const drift = mapValues(expectedOf(settings, found, image), (expected, section): Fields => {
    const wrong = Object.entries(expected).filter(
      ([field, wanted]) => !matches(field, wanted, found[section][field], found, origin),
    );
    return Object.fromEntries(
      wrong.map(([field, wanted]) => {
        const old = found[section][field];
        return [field, field === "Env" ? variableChange(textsOf(old), textsOf(wanted)) : changeOf(old, wanted)];
      }),
    );
  });
  return pickBy(drift, (fields) => !isBlank(fields));
}
