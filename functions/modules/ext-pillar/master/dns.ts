import { lookup, Resolver } from "node:dns/promises";
import { isIP } from "node:net";
import { uniq } from "es-toolkit";
import { defineFunction, type ExecutionFunction, fail, text, z } from "../../api.ts";
import { askOutside } from "../outside.ts";

const FAMILIES = { A: 4, AAAA: 6 } as const;
const NO_RECORDS = ["ENOTFOUND", "ENODATA"];

async function askServer(host: string, family: 4 | 6, nameserver?: string | null): Promise<string[]> {
  const resolver = new Resolver({ timeout: 3000, tries: 3 });
  if (nameserver) {
    const isAddress = isIP(nameserver) || isIP(nameserver.replace(/:\d+$/, ""));
    resolver.setServers([isAddress ? nameserver : (await lookup(nameserver)).address]);
  }
  return (family === 4 ? resolver.resolve4(host) : resolver.resolve6(host)).catch((error: NodeJS.ErrnoException) =>
    NO_RECORDS.includes(error.code ?? "") ? [] : Promise.reject(error),
  );
}

function records(module: "dig" | "dnsutil", type: keyof typeof FAMILIES): ExecutionFunction {
  const [name, family] = [`${module}.${type}`, FAMILIES[type]];
  return defineFunction(name, {
    summary: `A name's ${type} records, as the machine that renders pillar finds them.`,
    args: z.object({ host: text, nameserver: text.nullish() }),
    run({ host, nameserver }, context) {
      const find = async (): Promise<string[]> =>
        module === "dig" || nameserver
          ? askServer(host, family, nameserver)
          : (await lookup(host, { family, all: true })).map(({ address }) => address);
      // A server rotates its answer, which would change the host's files at each run.
      const ask = (): Promise<string[]> =>
        find().then(
          (addresses) => uniq(addresses).toSorted(),
          (error: NodeJS.ErrnoException) => fail(`Unable to resolve ${host}: ${error.code}`),
        );
      return askOutside(context, [name, host, nameserver], ask, { isShared: true });
    },
  });
}

export const functions = (["dig", "dnsutil"] as const).flatMap((module) => [
  records(module, "A"),
  records(module, "AAAA"),
]);
