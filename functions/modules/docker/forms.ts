/** The forms in which Salt takes Docker's arguments, as schemas that give the Engine's forms. */
import { isIP } from "node:net";
import { range } from "es-toolkit";
import { anyValue, DiagnosticError, Dict, isTruthy, str, Tuple, type Value, z } from "../api.ts";
import { splitWords } from "../shared/words.ts";

class BadForm extends Error {}

/** Rejects the argument that a `form` is reading. The message follows "it". */
export function reject(message: string): never {
  throw new BadForm(message);
}

/** Makes the schema of an optional argument from a function that reads it. None means that it is not set. */
export function form<Output>(read: (value: Value) => Output): z.ZodType<Output | undefined> {
  return anyValue
    .transform((value, check) => {
      try {
        return value === null ? undefined : read(value);
      } catch (error) {
        if (!(error instanceof BadForm || error instanceof DiagnosticError)) throw error;
        check.addIssue({ code: "custom", message: error.message });
        return z.NEVER;
      }
    })
    .optional();
}

export function asText(value: Value): string {
  return value instanceof Dict || Array.isArray(value) ? reject("must be text") : str(value);
}

export function asInteger(value: Value): number {
  return /^-?\d+$/.test(str(value)) ? Number(str(value)) : reject("must have a whole number");
}

export function asBytes(value: Value): number {
  const [, digits, unit = ""] =
    /^(-?\d+(?:\.\d+)?) ?([kmg]?)b?$/i.exec(str(value)) ?? reject("must be a size, such as 512m");
  return Math.trunc(Number(digits) * 1024 ** (unit ? "kmg".indexOf(unit.toLowerCase()) + 1 : 0));
}

export const asAddress = (value: Value): string =>
  isIP(str(value)) ? str(value) : reject(`has ${str(value)}, which is not an IP address`);

/** A list, or text with commas between the items. */
export function itemsOf(value: Value): readonly Value[] {
  if (value instanceof Tuple) return value.items;
  if (typeof value === "string")
    return value
      .split(",")
      .map((item) => item.trim())
      .filter(Boolean);
  return Array.isArray(value) ? value : [value];
}

export const asTexts = (value: Value): string[] => itemsOf(value).map(asText);

export const asWords = (value: Value): string[] => (typeof value === "string" ? splitWords(value) : asTexts(value));

/** A mapping, or items that are each a mapping or KEY, `separator` and VALUE. `bare` is the value of a key alone. */
export function pairsOf(value: Value, separator: string, bare?: Value): [string, Value][] {
  return itemsOf(value).flatMap((item): [string, Value][] => {
    if (item instanceof Dict) return [...item].map(([key, inner]) => [str(key), inner]);
    const [key = "", ...rest] = asText(item).split(separator);
    // The message leaves the item out, as it may be a piece of a secret.
    if (rest.length === 0)
      return [[key, bare === undefined ? reject(`has an item that is not KEY${separator}VALUE`) : bare]];
    return [[key.trim(), rest.join(separator).trim()]];
  });
}

export const asMapping = (value: Value, separator = "=", bare?: Value): Record<string, string> =>
  Object.fromEntries(pairsOf(value, separator, bare).map(([key, inner]) => [key, inner === null ? "" : asText(inner)]));

export const asLabels = (value: Value): Record<string, string> => asMapping(value, "=", "");

export const asColonPairs = (value: Value): string[] =>
  Object.entries(asMapping(value, ":")).map((pair) => pair.join(":"));

/** A variable that is None has no `=`, which unsets what the image gives it. */
export const asEnvironment = (value: Value): string[] =>
  [...new Map(pairsOf(value, "="))].map(([key, inner]) => (inner === null ? key : `${key}=${str(inner)}`));

/** Reads a mapping whose keys are the Engine's in any case, with or without underscores. */
export function asRecord(value: Value, keys: readonly string[]): Map<string, Value> {
  const known = (key: string): string =>
    keys.find((one) => one.toLowerCase() === key.toLowerCase().replaceAll("_", "")) ??
    reject(`has "${key}", which is not one of ${keys.join(", ")}`);
  return new Map(pairsOf(value, "=").flatMap(([key, inner]) => (inner === null ? [] : [[known(key), inner] as const])));
}

export function asBinds(value: Value): string[] {
  return itemsOf(value).flatMap((item) => {
    if (!(item instanceof Dict)) return [asText(item)];
    return [...item].map(([source, target]) => {
      if (!(target instanceof Dict)) return `${str(source)}:${asText(target)}:rw`;
      const bind = asRecord(target, ["bind", "mode", "ro", "propagation"]);
      const mode = bind.get("mode") ?? (isTruthy(bind.get("ro") ?? false) ? "ro" : "rw");
      const options = [mode, bind.get("propagation") ?? []].flat().map(asText).join(",");
      return `${str(source)}:${asText(bind.get("bind") ?? reject('needs "bind" in each mapping'))}:${options}`;
    });
  });
}

function portRange(written: string): number[] {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(written) ?? [];
  const isValid = Number(first) <= Number(last) && Number(last) <= 65_535;
  return isValid
    ? range(Number(first), Number(last) + 1)
    : reject(`has "${written}", which is not a port or a range of ports`);
}

export function portsOf(written: string): string[] {
  const [numbers = "", protocol = "tcp"] = written.toLowerCase().split("/");
  if (!["tcp", "udp", "sctp"].includes(protocol)) reject(`has the unknown protocol "${protocol}"`);
  return portRange(numbers).map((port) => `${port}/${protocol}`);
}

export type PortBindings = Record<string, { HostIp: string; HostPort: string }[]>;

/** Writes the mapping form, from a container's port to the host's, as [[ADDRESS:]HOST_PORT:]PORT. */
function bindingTexts(port: string, target: Value): string[] {
  const parts = target instanceof Tuple ? target.items : Array.isArray(target) ? target : [target];
  const [first = null, second] = parts;
  if (typeof first === "string" && isIP(first)) return [`[${first}]:${str(second ?? "")}:${port}`];
  if (target === first) return [first === null ? port : `${asText(first)}:${port}`];
  return parts.flatMap((part) => bindingTexts(port, part));
}

export function asPortBindings(value: Value): PortBindings {
  const bindings: PortBindings = {};
  const texts = itemsOf(value).flatMap((item) =>
    item instanceof Dict ? [...item].flatMap(([port, target]) => bindingTexts(str(port), target)) : [asText(item)],
  );
  for (const written of texts) {
    const [, address, outer, inner = ""] =
      /^(?:(?:(\[.+\]|[^:]+):)?([\d-]*):)?([^:]+)$/.exec(written) ??
      reject(`has "${written}", which is not [[ADDRESS:]HOST_PORT:]PORT`);
    const [ports, hostPorts] = [portsOf(inner), outer ? portRange(outer) : undefined];
    if (hostPorts && hostPorts.length !== ports.length) reject(`has "${written}", whose ranges differ in length`);
    const HostIp = address ? asAddress(address.replace(/^\[|\]$/g, "")) : "";
    for (const [index, port] of ports.entries())
      (bindings[port] ??= []).push({ HostIp, HostPort: String(hostPorts?.[index] ?? "") });
  }
  return bindings;
}

export function asRestartPolicy(value: Value): object {
  // YAML reads the policy "no" as False.
  const [name, count] = value instanceof Dict ? [] : (value === false ? "no" : asText(value)).split(":");
  const policy = asRecord(value instanceof Dict ? value : [], ["Name", "MaximumRetryCount"]);
  return {
    Name: name ?? str(policy.get("Name") ?? ""),
    MaximumRetryCount: asInteger(count ?? policy.get("MaximumRetryCount") ?? 0n),
  };
}

export function asUlimits(value: Value): object[] {
  return itemsOf(value).map((item) => {
    const written = item instanceof Dict ? [] : (/^(\w+)=([^:]+)(?::(.+))?$/.exec(str(item))?.slice(1) ?? []);
    const limit = asRecord(item instanceof Dict ? item : [], ["Name", "Soft", "Hard"]);
    const [name = limit.get("Name"), soft = limit.get("Soft"), hard = limit.get("Hard") ?? soft] = written;
    if (name === undefined || soft === undefined || hard === undefined)
      reject("must have items of the form NAME=SOFT[:HARD]");
    return { Name: str(name), Soft: asInteger(soft), Hard: asInteger(hard) };
  });
}

export function asDevices(value: Value): object[] {
  return asTexts(value).map((device) => {
    const [PathOnHost, PathInContainer = PathOnHost, CgroupPermissions = "rwm"] = device.split(":");
    return { PathOnHost, PathInContainer, CgroupPermissions };
  });
}

/** Reads items of the form PATH:NUMBER, which limit the use of a block device. */
export const deviceLimits =
  (key: string, read: (value: Value) => number) =>
  (value: Value): object[] =>
    pairsOf(value, ":").map(([Path, limit]) => ({ Path, [key]: read(limit) }));

export function asLogConfig(value: Value): { Type: string; Config: Record<string, string> } {
  const config = asRecord(value, ["Type", "Config"]);
  return { Type: asText(config.get("Type") ?? ""), Config: asMapping(config.get("Config") ?? []) };
}

export function asHealthcheck(value: Value): object {
  const check = asRecord(value, ["Test", "Interval", "Timeout", "Retries", "StartPeriod"]);
  const test = (given: Value): string[] => (typeof given === "string" ? ["CMD-SHELL", given] : asTexts(given));
  return Object.fromEntries([...check].map(([key, inner]) => [key, key === "Test" ? test(inner) : asInteger(inner)]));
}
