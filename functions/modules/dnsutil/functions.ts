import { defineFunction, Dict, fail, linesOf, READS, sh, text, type Value, z } from "../api.ts";

export const dnsutilFunctions = Object.entries({ A: "ahostsv4", AAAA: "ahostsv6" }).map(([type, database]) =>
  defineFunction(`dnsutil.${type}`, {
    ...READS,
    summary: `A name's ${type} records, as the host's dig finds them, or if it has none, its resolver.`,
    args: z.object({ host: text, nameserver: text.nullish().describe("The server to ask, which needs dig.") }),
    async run({ host, nameserver }, context) {
      const call = async (name: string, ...args: (string | null)[]): Promise<Value> =>
        (await context.call({ function: name, args, kwargs: new Dict() }, context.from ?? { environment: "base" }))
          .value;
      if (nameserver || (await call("cmd.has_exec", "dig"))) return call(`dig.${type}`, host, nameserver ?? null);
      const reply = await (await context.shell()).run(sh`getent ${database} -- ${host}`);
      // For a name with no IPv6 address, getent gives its IPv4 ones in IPv6's form.
      const addresses = linesOf(reply.stdout)
        .map((line) => line.split(" ")[0]!)
        .filter((it) => !it.startsWith("::ffff:"));
      return addresses.length > 0 ? [...new Set(addresses)] : fail(`Unable to resolve ${host}`);
    },
  }),
);
