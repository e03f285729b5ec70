import ipaddr from "ipaddr.js";
import { defineFunction, fail, READS, text, z } from "../api.ts";
import { boundsOf, subnetOf } from "../network/addresses.ts";

const MOST_HOST_BITS = 16;

const args = z.object({ cidr: text.describe("A subnet, such as 10.0.0.0/28.") });

function addressesIn(cidr: string): string[] {
  const subnet = subnetOf(cidr);
  const hostBits = subnet.bits - subnet.prefix;
  if (hostBits > MOST_HOST_BITS) fail(`${cidr} has more than ${2 ** MOST_HOST_BITS} addresses.`);
  const bytes = Buffer.from(ipaddr.parse(boundsOf(subnet).network).toByteArray());
  const first = bytes.readUInt16BE(bytes.length - 2);
  return Array.from({ length: 2 ** hostBits }, (_, index) => {
    bytes.writeUInt16BE(first + index, bytes.length - 2);
    return ipaddr.fromByteArray([...bytes]).toString();
  });
}

export const netaddressFunctions = [
  defineFunction("netaddress.list_cidr_ips", {
    ...READS,
    summary: "All the addresses of a subnet.",
    args,
    run: ({ cidr }) => addressesIn(cidr),
  }),
  ...(["netmask", "broadcast"] as const).map((part) =>
    defineFunction(`netaddress.cidr_${part}`, {
      ...READS,
      summary: `The ${part} of a subnet.`,
      args,
      run: ({ cidr }) => boundsOf(subnetOf(cidr))[part],
    }),
  ),
];
