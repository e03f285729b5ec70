import {
  defineFunction,
  defineState,
  Dict,
  type FactReader,
  fail,
  type Plan,
  proberOf,
  READS,
  refusal,
  text,
  unchanged,
  z,
} from "../api.ts";
import { planCommand } from "../shared/one-command.ts";
import { listingFact, optionWords, semanage } from "./facts.ts";

const portArguments = z.object({
  name: text.describe("Such as tcp/8080 or udp/5000-5010. Any name will do if protocol and port are given."),
  sel_type: text.nullish().describe("The SELinux type."),
  protocol: text.nullish().describe("tcp, udp, sctp or dccp."),
  port: text.nullish().describe("A port or a range."),
});

type PortArguments = z.output<typeof portArguments>;

interface Found {
  protocol: string;
  port: string;
  /** The rule in force for exactly this port or range. `ports` has all the ports of its type. */
  rule?: { type: string; ports: string; range?: string };
  /** The local rules for wider ranges that hold it. */
  around: { type: string; port: string }[];
}

const PORT = /^(tcp|udp|sctp|dccp)\/(\d+(?:-\d+)?)$/;

async function probe(args: PortArguments, host: FactReader): Promise<Found> {
  const [, protocol, port] = PORT.exec(args.name) ?? PORT.exec(`${args.protocol}/${args.port}`) ?? [];
  if (!protocol || !port) fail(`"${args.name}" names no port.`, 'Write it as tcp/8080, or give "protocol" and "port".');
  const [all, local] = await Promise.all([
    host.read(listingFact(["port", "--list", "--noheading"])),
    host.read(listingFact(["port", "--extract"])),
  ]);
  // A port whose type was changed locally is listed under the policy's type too.
  const own = local.find((line) => line.trim().endsWith(` -p ${protocol} ${port}`)) ?? "";
  const [ownType, range] = [/ -t (\S+)/.exec(own)?.[1], / -r '?([^\s']+)/.exec(own)?.[1]];
  const [, type, , ports] =
    all
      .map((line) => /^(\S+)\s+(\w+)\s+(\d.*)$/.exec(line.trim()) ?? [])
      .find(
        ([, listed, over, numbers]) =>
          over === protocol && numbers!.split(", ").includes(port) && listed === (ownType ?? listed),
      ) ?? [];
  const [low = 0, high = low] = port.split("-").map(Number);
  const around = local.flatMap((line) => {
    const [, wider, over, from, to] = / -t (\S+).* -p (\w+) (\d+)-(\d+)\s*$/.exec(line) ?? [];
    const holds = over === protocol && line !== own && Number(from) <= low && high <= Number(to);
    return holds ? [{ type: wider!, port: `${from}-${to}` }] : [];
  });
  return { protocol, port, around, rule: type ? { type, ports: ports!, range } : undefined };
}

const describe = ({ protocol, rule }: Found): Dict | null =>
  rule ? Dict.of({ sel_type: rule.type, protocol, port: rule.ports }) : null;

const fits = ({ sel_type }: PortArguments, { rule }: Found): boolean =>
  rule !== undefined && rule.type === (sel_type ?? rule.type);

const already = (state: string, { name, sel_type }: PortArguments, { protocol, port }: Found): Plan =>
  unchanged(
    `SELinux policy for "${name}" already ${state} with specified sel_type "${sel_type ?? "None"}", protocol "${protocol}" and port "${port}".`,
  );

export const portPresent = defineState("selinux.port_policy_present", {
  summary: "Gives a port a type.",
  args: portArguments.extend({
    sel_type: text.describe("The SELinux type."),
    sel_range: text.nullish().describe("The MLS range."),
  }),
  probe,
  plan(args, found) {
    const { protocol, port, rule } = found;
    const hasOtherRange = args.sel_range && rule?.range && args.sel_range !== rule.range;
    if (fits(args, found) && !hasOtherRange) return already("present", args, found);
    const options = optionWords({ proto: protocol, type: args.sel_type, range: args.sel_range });
    return planCommand(semanage(["port", rule ? "--modify" : "--add", ...options, port]), {
      preview: `${protocol}/${port} would get the type ${args.sel_type}`,
      done: `${protocol}/${port} has the type ${args.sel_type}`,
      failed: "Error adding new policy",
      check: async (host) => ({ changes: Dict.of({ old: describe(found), new: describe(await probe(args, host)) }) }),
    });
  },
});

export const portAbsent = defineState("selinux.port_policy_absent", {
  summary: "Removes a local rule that gives a port a type.",
  args: portArguments,
  probe,
  plan(args, found) {
    const { protocol, port } = found;
    const wider = found.around.find(({ type }) => type === (args.sel_type ?? type));
    if (wider && !found.rule)
      return refusal(
        `${protocol}/${port} has the type ${wider.type} from the rule for ${wider.port}. Remove that whole range.`,
      );
    if (!fits(args, found)) return already("absent", args, found);
    return planCommand(semanage(["port", "--delete", `--proto=${protocol}`, port]), {
      preview: `The rule for ${protocol}/${port} would be removed`,
      done: `The rule for ${protocol}/${port} was removed`,
      failed: "Error deleting policy",
      changes: Dict.of({ old: describe(found), new: null }),
    });
  },
});

export const portGetPolicy = defineFunction("selinux.port_get_policy", {
  ...READS,
  summary: "The type of a port, with the other ports of that type, or None.",
  args: portArguments,
  async run(args, context) {
    const found = await probe(args, proberOf(context));
    return fits(args, found) ? describe(found) : null;
  },
});
