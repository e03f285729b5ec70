import ipaddr from "ipaddr.js";
import { inSubnet, parseSubnet, type Subnet } from "../../language/match/address.ts";
import { isPrivate } from "../../language/sls/templates/filters/network.ts";
import {
  defineFunction,
  DiagnosticError,
  Dict,
  type ExecutionFunction,
  READS_FOR_MINE,
  text,
  type Value,
  z,
} from "../api.ts";

export function subnetOf(written: string): Subnet {
  const subnet = parseSubnet(written);
  if (subnet) return subnet;
  throw new DiagnosticError({ code: "bad-arguments", cause: `"${written}" is not an IP address or a subnet.` });
}

export const isLoopback = ({ address }: Subnet): boolean => address.range() === "loopback";

/** Gives the network that an address is in, such as `10.1.0.0/16`. */
export function networkOf(subnet: Subnet): string {
  return `${boundsOf(subnet).network}/${subnet.prefix}`;
}

export function boundsOf({ address, prefix, bits }: Subnet): { network: string; netmask: string; broadcast: string } {
  const kind = bits === 32 ? ipaddr.IPv4 : ipaddr.IPv6;
  const cidr = `${address.toString()}/${prefix}`;
  return {
    network: kind.networkAddressFromCIDR(cidr).toString(),
    netmask: kind.subnetMaskFromPrefixLength(prefix).toString(),
    broadcast: kind.broadcastAddressFromCIDR(cidr).toString(),
  };
}

function reversePointer({ address, bits }: Subnet): string {
  const bytes = address.toByteArray();
  if (bits === 32) return `${bytes.toReversed().join(".")}.in-addr.arpa`;
  return `${Buffer.from(bytes).toString("hex").split("").toReversed().join(".")}.ip6.arpa`;
}

function defineOnAddress(name: string, summary: string, answer: (address: Subnet) => Value): ExecutionFunction {
  return defineFunction(name, {
    ...READS_FOR_MINE,
    summary,
    args: z.object({ ip_addr: text.refine((written) => !written.includes("/"), "must be an address, not a subnet") }),
    run: ({ ip_addr: address }) => answer(subnetOf(address)),
  });
}

/** The part of the `network` module that only calculates, and so needs no host. */
export const addressFunctions = [
  defineFunction("network.ip_in_subnet", {
    ...READS_FOR_MINE,
    summary: "Whether an address is in a subnet.",
    args: z.object({ ip_addr: text, cidr: text }),
    run: ({ ip_addr: address, cidr }) => inSubnet(subnetOf(address).address, subnetOf(cidr)),
  }),
  defineFunction("network.calc_net", {
    ...READS_FOR_MINE,
    summary: "The subnet that an address is in.",
    args: z.object({
      ip_addr: text.describe("An address, with or without /prefix."),
      netmask: text.nullish().describe("A netmask or a prefix length."),
    }),
    run: ({ ip_addr: address, netmask }) => networkOf(subnetOf(netmask ? `${address}/${netmask}` : address)),
  }),
  defineFunction("network.convert_cidr", {
    ...READS_FOR_MINE,
    summary: "The network address, netmask and broadcast address of a subnet.",
    args: z.object({ cidr: text }),
    run: ({ cidr }) => Dict.of(boundsOf(subnetOf(cidr))),
  }),
  defineOnAddress("network.is_private", "Whether an address is private.", isPrivate),
  defineOnAddress("network.is_loopback", "Whether an address is a loopback address.", isLoopback),
  defineOnAddress("network.reverse_ip", "The name of an address's PTR record.", reversePointer),
];
