/** The `logrotate` state and functions, which change one directive at a time. `config.ts` reads the configuration. */
import { matchesGlob } from "../../language/match/glob.ts";
import {
  ACTS_WITHOUT_COMMANDS,
  applyNow,
  changing,
  defineFunction,
  defineState,
  Dict,
  equals,
  fail,
  flag,
  type Plan,
  proberOf,
  READS,
  refusedAtApply,
  str,
  text,
  unchanged,
  type Value,
  z,
} from "../api.ts";
import { type ConfigFile, saveLines } from "../shared/config-file.ts";
import { indentOf, returnOf } from "../shared/file/lines.ts";
import { writeFailure } from "../shared/file/write.ts";
import { type Block, type Configuration, type Directive, readConfiguration, SCRIPTS, valueOf } from "./config.ts";

const FREQUENCIES = ["hourly", "daily", "weekly", "monthly", "yearly"];

/** Names what a directive decides. Of those that decide the same, such as `compress` and `nocompress`, the last wins. */
const subjectOf = (key: string): string =>
  FREQUENCIES.includes(key) ? "frequency" : key.replace(/^not(?=ifempty)|^no/, "");

const oneLine = text.transform((given) => given.trim()).pipe(z.string().regex(/^.*$/, "must be one line"));
const valueSchema = z.union([flag, oneLine], "must be text, True or False");
const confFile = text.default("/etc/logrotate.conf").describe("The main configuration file.");

const given = {
  key: oneLine.describe("A global directive, or with setting, the log whose block to change."),
  value: valueSchema.describe("Its value, True for a switch, or False to remove it. With setting, the directive."),
  setting: valueSchema.optional().describe("The value of the directive in that block."),
  conf_file: confFile,
};

const blockOf = ({ blocks }: Configuration, name: string): Block | undefined =>
  blocks.find(({ names }) => names.includes(name));

/** As in the shell, a wildcard does not match a slash. */
function covers(pattern: string, path: string): boolean {
  const [parts, names] = [pattern.split("/"), path.split("/")];
  return parts.length === names.length && parts.every((part, index) => matchesGlob(part, names[index]!));
}

/** logrotate skips a whole block, with an error, if an earlier one has one of its logs. */
function refuseSecondBlock({ blocks }: Configuration, log: string): void {
  for (const { file, names } of blocks) {
    const other = names.find((name) => covers(name, log) || covers(log, name));
    if (other !== undefined)
      fail(`${log} overlaps ${other} in ${file.path}, and a log can have only one block.`, `Give ${other} as the key.`);
  }
}

function valueIn(directives: readonly Directive[], key: string): Value {
  const last = directives.findLast((it) => subjectOf(it.key) === subjectOf(key));
  return last?.key === key ? valueOf(last) : false;
}

/** Puts `line` in the place of the last of some directives and drops the rest. With no line, it drops them all. */
function replacing(file: ConfigFile, old: readonly Directive[], line?: string): string[] {
  const indexes = old.filter((it) => it.file === file).map(({ index }) => index);
  return file.lines.flatMap((written, index) => {
    if (!indexes.includes(index)) return [written];
    return line !== undefined && index === indexes.at(-1) ? [indentOf(written) + line + returnOf(written)] : [];
  });
}

/** Works out the files that change, and their lines. `log` names the block, if the directive is not a global one. */
function editsFor(
  configuration: Configuration,
  log: string | undefined,
  key: string,
  line?: string,
): [ConfigFile, string[]][] {
  const { main, globals } = configuration;
  const block = log === undefined ? undefined : blockOf(configuration, log);
  const scope = log === undefined ? globals : (block?.directives ?? []);
  const old = scope.filter((it) => (line === undefined ? it.key === key : subjectOf(it.key) === subjectOf(key)));
  // A global directive holds only for the blocks after it, so each file that has one must change.
  const files = new Set(old.map(({ file }) => file));
  if (files.size > 0) return Array.from(files, (file) => [file, replacing(file, old, line)]);
  if (block) {
    const { file, end, directives } = block;
    const indent = directives[0] ? indentOf(file.lines[directives[0].index]!) : "    ";
    return [[file, file.lines.toSpliced(end, 0, indent + line! + file.carriageReturn)]];
  }
  const ended = (lines: string[]): string[] => lines.map((it) => it + main.carriageReturn);
  if (log === undefined) return [[main, [...ended([line!]), ...main.lines]]];
  return [[main, [...main.lines, ...ended([`${/\s/.test(log) ? `"${log}"` : log} {`, `    ${line!}`, "}"])]]];
}

export const set = defineState("logrotate.set", {
  runsNoCommand: true,
  summary: "Sets a directive of logrotate, globally or in the block of one log.",
  args: z.object({ name: text.describe("Only a label."), ...given }),
  probe: ({ conf_file: path }, host) => readConfiguration(path, host),
  plan({ key: first, value, setting }, configuration): Plan {
    const [log, key, written] = setting === undefined ? [undefined, first, value] : [first, str(value), setting];
    if (log === undefined && blockOf(configuration, key))
      fail(`Error: ${key} includes a dict, and a specific setting inside the dict was not declared`);
    if (!/^[A-Za-z]+$/.test(key) || SCRIPTS.has(key) || key === "include")
      fail(`${key} is not a directive that logrotate.set can change.`, "Manage the file with file.managed.");
    if (log !== undefined && !/^[/~][^"]*$/.test(log)) fail(`${log} is not the path of a log.`);
    const block = log === undefined ? undefined : blockOf(configuration, log);
    const old = valueIn(log === undefined ? configuration.globals : (block?.directives ?? []), key);
    const wanted = typeof written === "string" ? valueOf({ words: written }) : written;
    const subject = log === undefined ? `command '${key}'` : `block '${log}' command '${key}'`;
    const [shown, capital] = [str(wanted), subject[0]!.toUpperCase() + subject.slice(1)];
    if (typeof old === typeof wanted && equals(old, wanted)) return unchanged(`${capital} already has value: ${shown}`);

    if (log !== undefined && !block) refuseSecondBlock(configuration, log);
    const line = wanted === false ? undefined : wanted === true ? key : `${key} ${shown}`;
    const others = block?.names.filter((name) => name !== log) ?? [];
    if (others.length > 0)
      fail(
        `The block of ${log} is also that of ${others.join(", ")}, which would change too.`,
        "Give it a block of its own.",
      );
    const report = { changes: Dict.of({ old, new: wanted }) };
    const actions = editsFor(configuration, log, key, line).map(([file, lines]) => saveLines(file, lines));
    const plan = changing({
      action: actions[0]!,
      preview: { comment: `${capital} will be set to value: ${shown}`, ...report },
      success: { comment: `Set ${subject} value: ${shown}`, ...report },
      failure: writeFailure,
    });
    const { path, bytes } = configuration.main;
    return refusedAtApply(bytes ? "" : `${path} does not exist.`, { ...plan, actions });
  },
});

const settingsOf = (directives: readonly Directive[]): Dict => new Dict(directives.map((it) => [it.key, valueOf(it)]));

function whole({ main, globals, blocks }: Configuration): Dict {
  if (!main.bytes) fail(`${main.path} does not exist.`);
  const named = blocks.flatMap(({ names, directives }) => names.map((name) => [name, settingsOf(directives)] as const));
  return new Dict([...settingsOf(globals), ...named]);
}

export const logrotateFunctions = [
  defineFunction("logrotate.show_conf", {
    ...READS,
    summary: "The global directives of logrotate, and the block of each log.",
    args: z.object({ conf_file: confFile }),
    run: async (args, context) => whole(await readConfiguration(args.conf_file, proberOf(context))),
  }),
  defineFunction("logrotate.get", {
    ...READS,
    summary: "A global directive, the block of a log, or one directive in that block. False if it is not there.",
    args: z.object({ key: text, value: text.nullish(), conf_file: confFile }),
    async run({ key, value, conf_file: path }, context) {
      const found = whole(await readConfiguration(path, proberOf(context))).get(key);
      return (value && found instanceof Dict ? found.get(value) : found) ?? false;
    },
  }),
  defineFunction("logrotate.set", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Sets a directive of logrotate, as the state does.",
    args: z.object(given),
    run: async (args, context) => (await applyNow(set, { name: "", ...args }, context), true),
  }),
];
