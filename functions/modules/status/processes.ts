import { compilePattern } from "../../language/values/regex.ts";
import { type CallContext, defineFunction, Dict, linesOf, READS, READS_CONTENTS, runNow, sh, text, z } from "../api.ts";

interface Process {
  pid: string;
  user: string;
  command: string;
}

/** Lists the processes, apart from the ones that do the listing. Both procps and BusyBox take these columns. */
async function processesOn(context: CallContext): Promise<Process[]> {
  const [, ...lines] = linesOf(await runNow(sh`ps -A -o pid,user,args`, context));
  return lines.flatMap((line) => {
    const [pid = "", user = "", ...words] = line.trim().split(/\s+/);
    return line.endsWith("ps -A -o pid,user,args") ? [] : [{ pid, user, command: words.join(" ") }];
  });
}

export const processFunctions = [
  defineFunction("status.procs", {
    // A command line may hold a password.
    ...READS_CONTENTS,
    summary: "The host's processes, by number, each with its user and its command.",
    args: z.object({}),
    run: async (_args, context) =>
      new Dict((await processesOn(context)).map(({ pid, user, command }) => [pid, Dict.of({ user, cmd: command })])),
  }),
  defineFunction("status.pid", {
    ...READS,
    summary: "The numbers of the processes that match, one to a line.",
    args: z.object({ sig: text.describe("A regular expression for the user or the command.") }),
    async run({ sig }, context) {
      const pattern = compilePattern(sig);
      const matching = (await processesOn(context)).filter(({ user, command }) => pattern.search(`${user} ${command}`));
      return matching.map(({ pid }) => pid).join("\n");
    },
  }),
];
