import { capitalize } from "es-toolkit";
import {
  ACTS,
  type CallContext,
  defineFunction,
  Dict,
  proberOf,
  READS,
  reasonOf,
  sh,
  text,
  WithRetcode,
  z,
} from "../api.ts";
import { splitWords } from "../shared/words.ts";
import {
  type Control,
  controlArguments,
  groupOf,
  parseStatus,
  type Process,
  processesNamed,
  statusText,
  targetOf,
  withControl,
} from "./control.ts";

const control = controlArguments.shape;
const { runas, ...positional } = control;
const name = text.describe("The program or the group.");
const nameOrAll = text.nullish().describe("The program or the group. By default all.");
const ASKS = { ...READS, runsNoCommand: false };

async function tell(args: Control, words: string[], context: CallContext): Promise<WithRetcode> {
  const reply = await (await context.shell()).run(withControl(args, sh`ctl ${words}`));
  const said = reply.stdout.toString().trimEnd();
  const isPlain = reply.code === 0 || said.includes("ERROR");
  return new WithRetcode(isPlain ? said : `ERROR: ${said || reasonOf(reply)}`, reply.code);
}

async function processesOf(args: Control & { name?: string | null }, context: CallContext): Promise<Process[]> {
  const all = parseStatus(await statusText(args, proberOf(context)));
  return args.name ? processesNamed(args.name, all) : all;
}

export const supervisordFunctions = [
  ...["start", "restart", "stop"].map((verb) =>
    defineFunction(`supervisord.${verb}`, {
      ...ACTS,
      summary: `${capitalize(verb)}s programs of supervisord.`,
      args: z.object({ name: nameOrAll, ...control }),
      run: (args, context) => tell(args, [verb, targetOf(args.name ?? "all")], context),
    }),
  ),
  ...["add", "remove"].map((verb) =>
    defineFunction(`supervisord.${verb}`, {
      ...ACTS,
      summary: `${capitalize(verb)}s a program or a group in the running supervisord.`,
      args: z.object({ name, ...control }),
      run: (args, context) => tell(args, [verb, groupOf(args.name)], context),
    }),
  ),
  defineFunction("supervisord.reread", {
    ...ACTS,
    summary: "Has supervisord read its configuration again, without applying it.",
    args: controlArguments,
    run: (args, context) => tell(args, ["reread"], context),
  }),
  defineFunction("supervisord.update", {
    ...ACTS,
    summary: "Has supervisord apply the changes in its configuration.",
    args: z.object({ ...positional, name: nameOrAll, runas }),
    run: (args, context) => tell(args, ["update", ...(args.name ? [groupOf(args.name)] : [])], context),
  }),
  defineFunction("supervisord.custom", {
    ...ACTS,
    summary: "Runs any command of supervisorctl.",
    args: z.object({ command: text.describe("The command, with its arguments."), ...control }),
    run: (args, context) => tell(args, splitWords(args.command), context),
  }),
  defineFunction("supervisord.status", {
    ...ASKS,
    summary: "The state of each process of supervisord, with the reason for it.",
    args: z.object({ name: nameOrAll, ...control }),
    run: async (args, context) =>
      new Dict((await processesOf(args, context)).map(({ name: process, ...status }) => [process, Dict.of(status)])),
  }),
  defineFunction("supervisord.status_bool", {
    ...ASKS,
    summary: "Whether supervisord has a process, and whether that is in a given state.",
    args: z.object({ name, expected_state: text.nullish().describe("Such as RUNNING. By default any."), ...control }),
    async run(args, context) {
      const processes = await processesOf(args, context);
      return processes.length > 0 && processes.every(({ state }) => state === (args.expected_state ?? state));
    },
  }),
];
