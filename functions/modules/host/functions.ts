import {
  ACTS_WITHOUT_COMMANDS,
  applyNow,
  type CallContext,
  defineFunction,
  Dict,
  oneOrMany,
  proberOf,
  READS,
  text,
  z,
} from "../api.ts";
import { probeEditable } from "../shared/file/edit.ts";
import { HostsFile } from "./hosts-file.ts";
import { absent, hostName, hostNames, ipAddress, only, present } from "./states.ts";

async function hostsOf(context: CallContext): Promise<HostsFile> {
  const { path, bytes } = await probeEditable({ name: "/etc/hosts" }, proberOf(context));
  return new HostsFile(path, bytes);
}

const pair = z.object({ ip: ipAddress, alias: hostName });

export const hostsFunctions = [
  defineFunction("hosts.list_hosts", {
    ...READS,
    summary: "The addresses in /etc/hosts, with their names.",
    args: z.object({}),
    run: async (_args, context) =>
      new Dict(Array.from((await hostsOf(context)).table, ([address, aliases]) => [address, Dict.of({ aliases })])),
  }),
  defineFunction("hosts.get_ip", {
    ...READS,
    summary: "The first address of a name in /etc/hosts, or empty text.",
    args: z.object({ host: text }),
    run: async ({ host }, context) => [...(await hostsOf(context)).otherAddresses(host, [])][0] ?? "",
  }),
  defineFunction("hosts.get_alias", {
    ...READS,
    summary: "The names of an address in /etc/hosts.",
    args: z.object({ ip: text }),
    run: async ({ ip }, context) => (await hostsOf(context)).namesOf(ip),
  }),
  defineFunction("hosts.has_pair", {
    ...READS,
    summary: "Whether /etc/hosts gives an address this name, or all of these names.",
    args: z.object({ ip: text, alias: oneOrMany(text) }),
    async run({ ip, alias }, context) {
      const names = (await hostsOf(context)).namesOf(ip);
      return names.length > 0 && alias.every((name) => names.includes(name));
    },
  }),
  defineFunction("hosts.add_host", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Adds a name to an address in /etc/hosts.",
    args: pair,
    run: async ({ ip, alias }, context) => (
      await applyNow(present, { name: alias, ip: [ip], comment: "", clean: false }, context),
      true
    ),
  }),
  defineFunction("hosts.rm_host", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Takes a name from an address in /etc/hosts.",
    args: pair,
    run: async ({ ip, alias }, context) => (await applyNow(absent, { name: alias, ip: [ip] }, context), true),
  }),
  defineFunction("hosts.set_host", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Gives an address in /etc/hosts exactly these names.",
    args: pair.extend({ alias: hostNames, comment: present.args.shape.comment }),
    async run({ ip, alias, comment }, context) {
      await applyNow(only, { name: ip, hostnames: alias }, context);
      if (comment && alias[0]) await applyNow(present, { name: alias[0], ip: [ip], comment, clean: false }, context);
      return true;
    },
  }),
];
