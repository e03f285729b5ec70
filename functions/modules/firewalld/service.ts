import { difference } from "es-toolkit";
import { allOf, defineState, Dict, listOf, sh, text, unchanged, z } from "../api.ts";
import { wordsIn } from "../shared/file/lines.ts";
import { defineQuery, planCommand } from "../shared/one-command.ts";

export const serviceName = text
  .pipe(z.string().regex(/^\w[\w.+-]*$/, "must be the name of a service"))
  .describe("The service.");

const wordsFact = defineQuery({
  describe: () => "ask firewalld",
  ask: (options: string[]) => sh`firewall-cmd --permanent ${options}`,
  parse: wordsIn,
});

export const firewalldService = defineState("firewalld.service", {
  summary: "Defines a service of firewalld with exactly these ports and protocols, and reloads.",
  args: z.object({
    name: serviceName,
    ports: listOf(text).nullish().describe("Such as 80/tcp."),
    protocols: listOf(text).nullish().describe("Such as igmp."),
  }),
  async probe({ name }, host) {
    if (!(await host.read(wordsFact(["--get-services"]))).includes(name)) return undefined;
    const read = (list: string): Promise<string[]> => host.read(wordsFact([`--service=${name}`, `--get-${list}`]));
    const [ports, protocols] = await Promise.all([read("ports"), read("protocols")]);
    return { ports, protocols };
  },
  plan(args, service) {
    const { name } = args;
    const changes = new Dict();
    const calls = service ? [] : [[`--new-service=${name}`]];
    for (const noun of ["port", "protocol"] as const) {
      const [wanted, old] = [args[`${noun}s`] ?? [], service?.[`${noun}s`] ?? []];
      // Additions come first, so that a failure halfway has closed no port.
      const edits = [
        difference(wanted, old).map((item) => `--add-${noun}=${item}`),
        difference(old, wanted).map((item) => `--remove-${noun}=${item}`),
      ].filter((flags) => flags.length > 0);
      calls.push(...edits.map((flags) => [`--service=${name}`, ...flags]));
      if (edits.length > 0) changes.set(`${noun}s`, Dict.of({ old, new: wanted }));
    }
    if (calls.length === 0) return unchanged(`'${name}' is already in the desired state.`);
    return planCommand(
      allOf([...calls.map((words) => sh`firewall-cmd --permanent ${words}`), sh`firewall-cmd --reload`]),
      {
        preview: `Configuration for '${name}' will change.`,
        done: `'${name}' was configured.`,
        failed: "Error",
        changes: changes.size > 0 ? changes : Dict.of({ new: name }),
        previewsChanges: true,
      },
    );
  },
});
