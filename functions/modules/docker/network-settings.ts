/** A network's arguments, and how they compare with a network that exists. */
import { isEqual, pickBy } from "es-toolkit";
import ipaddr from "ipaddr.js";
import { Dict, fail, isTruthy, str, text, truthy, type Value, z } from "../api.ts";
import { changeOf, isBlank } from "./drift.ts";
import { asAddress, asLabels, asMapping, asText, asTexts, form, itemsOf, reject } from "./forms.ts";
import type { Fields, Network, Pool } from "./objects.ts";
import { clientOptions, givenAs } from "./settings.ts";

const asSubnet = (value: Value): string =>
  ipaddr.isValidCIDR(str(value)) ? str(value) : reject(`has ${str(value)}, which is not a subnet`);

const POOL_KEYS = ["subnet", "iprange", "ip_range", "gateway", "aux_addresses", "aux_address"];

function asPool(pool: Value): Pool {
  if (!(pool instanceof Dict)) return reject("must be a list of mappings");
  const unknown = pool.keys().find((key) => !POOL_KEYS.includes(str(key)));
  if (unknown !== undefined) reject(`has "${str(unknown)}", which is not one of ${POOL_KEYS.join(", ")}`);
  const [range, gateway] = [pool.get("iprange") ?? pool.get("ip_range"), pool.get("gateway")];
  return {
    Subnet: asSubnet(pool.get("subnet") ?? reject("needs a subnet in each pool")),
    IPRange: range ? asSubnet(range) : undefined,
    Gateway: gateway ? asAddress(gateway) : undefined,
    AuxiliaryAddresses: asMapping(pool.get("aux_addresses") ?? pool.get("aux_address") ?? []),
  };
}

const mapping = form((value) => asMapping(value));
const onOrOff = form(isTruthy);

export const networkArguments = z.object({
  name: text.describe("The network."),
  driver: text.default("bridge").describe("Its driver."),
  driver_opts: mapping.describe("The driver's options."),
  driver_opt: mapping.describe("The same as driver_opts."),
  options: mapping.describe("The same as driver_opts."),
  internal: onOrOff.describe("Cut it off from the outside."),
  labels: form(asLabels).describe("Its labels."),
  enable_ipv6: onOrOff.describe("Give it IPv6."),
  ipv6: onOrOff.describe("The same as enable_ipv6."),
  attachable: onOrOff.describe("Let containers join a swarm's network."),
  scope: form(asText).describe("local, global or swarm."),
  ingress: onOrOff.describe("Make it a swarm's routing mesh."),
  check_duplicate: onOrOff.describe("Accepted. The state always looks first."),
  ipam_driver: text.default("default").describe("The driver that assigns addresses."),
  ipam_opts: mapping.describe("That driver's options."),
  ipam_pools: form((value) => itemsOf(value).map(asPool)).describe("Pools, each with subnet and the three after it."),
  subnet: form(asSubnet).describe("The subnet of a single pool."),
  iprange: form(asSubnet).describe("The part of it from which containers get addresses."),
  gateway: form(asAddress).describe("Its gateway."),
  aux_addresses: mapping.describe("Addresses in it that the driver uses, by name."),
  containers: form(asTexts).describe("Running containers to connect to it."),
  reconnect: truthy.default(true).describe("When it is made again without containers, connect those that it had."),
  ...clientOptions,
});
export type NetworkArguments = z.output<typeof networkArguments>;

/** The body of the request that creates the network. */
export function networkRequest(args: NetworkArguments): Network {
  const { subnet: Subnet, iprange: IPRange, gateway: Gateway, aux_addresses: AuxiliaryAddresses } = args;
  if (!Subnet && (IPRange ?? Gateway ?? AuxiliaryAddresses)) fail("A subnet is required in each IPAM pool");
  const Config = [...(Subnet ? [{ Subnet, IPRange, Gateway, AuxiliaryAddresses }] : []), ...(args.ipam_pools ?? [])];
  return {
    Name: args.name,
    CheckDuplicate: true,
    Driver: args.driver,
    Options: givenAs(args, "options", "driver_opts", "driver_opt") as Network["Options"],
    Internal: args.internal,
    Labels: args.labels,
    EnableIPv6: givenAs(args, "enable_ipv6", "ipv6"),
    Attachable: args.attachable,
    Scope: args.scope,
    Ingress: args.ingress,
    IPAM: { Driver: args.ipam_driver, Options: args.ipam_opts, Config },
  };
}

/** An IPv6 address has many spellings, and some Engines put a prefix length after a gateway. */
const addressIn = (written = ""): string => (written ? ipaddr.parse(written.split("/")[0]!).toString() : "");
const subnetIn = (written = ""): string => (written ? `${addressIn(written)}/${written.split("/")[1]}` : "");
const familyOf = ({ Subnet }: Pool): string => ipaddr.parseCIDR(Subnet)[0].kind();

const isSame = (one: unknown, other: unknown): boolean => (isBlank(one) ? isBlank(other) : isEqual(one, other));

const isSamePool = (wanted: Pool, actual: Pool): boolean =>
  subnetIn(wanted.Subnet) === subnetIn(actual.Subnet) &&
  subnetIn(wanted.IPRange) === subnetIn(actual.IPRange) &&
  (!wanted.Gateway || addressIn(wanted.Gateway) === addressIn(actual.Gateway)) &&
  isSame(wanted.AuxiliaryAddresses, actual.AuxiliaryAddresses);

/** Docker picks a pool for a family of addresses that was given none, so only the other families are compared. */
function hasPools(wanted: readonly Pool[], actual: readonly Pool[]): boolean {
  const compared = actual.filter((pool) => wanted.map(familyOf).includes(familyOf(pool)));
  return compared.length === wanted.length && wanted.every((pool) => compared.some((one) => isSamePool(pool, one)));
}

function differences(wanted: Fields, actual: Fields, keys = Object.keys(wanted)): Fields {
  const wrong = keys.filter((key) => !isSame(wanted[key], actual[key]));
  return Object.fromEntries(wrong.map((key) => [key, changeOf(actual[key], wanted[key])]));
}

/** Drivers and the daemon add options of their own, so only those that are given are compared. */
export function networkDrift(wanted: Network, actual: Network): Fields {
  const keys = [
    "Driver",
    "Internal",
    "Labels",
    "EnableIPv6",
    "Attachable",
    "Ingress",
    ...(wanted["Scope"] ? ["Scope"] : []),
  ];
  const [pools, oldPools] = [wanted.IPAM.Config ?? [], actual.IPAM.Config ?? []];
  const drift = {
    ...differences(wanted, actual, keys),
    Options: differences(wanted.Options ?? {}, actual.Options ?? {}),
    IPAM: {
      ...differences(wanted.IPAM, actual.IPAM, ["Driver", "Options"]),
      ...(!hasPools(pools, oldPools) && { Config: { old: oldPools, new: pools } }),
    },
  };
  return pickBy(drift, (part) => !isBlank(part));
}
