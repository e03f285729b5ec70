import { matchesGlob } from "../../language/match/glob.ts";
import {
  ACTS,
  defineFunction,
  Dict,
  type ExecutionFunction,
  type Extras,
  READS,
  sh,
  str,
  type Value,
  WithRetcode,
  z,
} from "../api.ts";
import { CHOOSE_SHELL } from "../cmd/launch.ts";
import { type Documented, parametersOf } from "./parameters.ts";

const lookUp = (
  name: string,
  summary: string,
  kind: "states" | "functions",
  show: (found: Documented[]) => Value,
): ExecutionFunction =>
  defineFunction(name, {
    ...READS,
    summary: `${summary} Takes modules, functions or globs.`,
    args: z.object({}),
    takesExtra: { args: true },
    run: async (_args, { catalog }, extras) => show(matching(await catalog[kind].loadAll(), extras)),
  });
const names = (found: Documented[]): Value => found.map(({ name }) => name);
const modules = (found: Documented[]): Value => [...new Set(found.map(({ name }) => name.replace(/\..*/, "")))];

export const sysFunctions = [
  lookUp("sys.doc", "Describes execution functions.", "functions", describe),
  lookUp("sys.state_doc", "Describes state functions.", "states", describe),
  lookUp("sys.list_functions", "Names execution functions.", "functions", names),
  lookUp("sys.list_state_functions", "Names state functions.", "states", names),
  lookUp("sys.list_modules", "Names execution modules.", "functions", modules),
  lookUp("sys.list_state_modules", "Names state modules.", "states", modules),
];

function matching(all: Documented[], { args }: Extras): Documented[] {
  const patterns = args.length > 0 ? args.map((pattern) => str(pattern)) : ["*"];
  const wanted = all.filter(({ name }) =>
    patterns.some((pattern) => matchesGlob(pattern, name) || name.startsWith(`${pattern}.`)),
  );
  return wanted.toSorted((one, other) => (one.name < other.name ? -1 : 1));
}

function describe(found: Documented[]): Dict {
  const textOf = (item: Documented): string => {
    const lines = parametersOf(item).map(
      ({ name, usual, description }) =>
        `  ${name}${usual ? ` (${usual})` : ""}${description ? `: ${description}` : ""}`,
    );
    return [item.summary, ...lines].join("\n");
  };
  return new Dict(found.map((item) => [item.name, textOf(item)]));
}

/** What `-r` calls, under the name that salt-ssh gives it. */
export const rawShell = defineFunction("ssh._raw", {
  ...ACTS,
  summary: "Runs its arguments as one shell command, and returns the output untouched.",
  args: z.object({}),
  takesExtra: { args: true },
  async run(_args, context, { args }) {
    const { code, stdout, stderr, truncated } = await (
      await context.shell()
    ).run(sh`${CHOOSE_SHELL}; "$shell" -c ${args.map((word) => str(word)).join(" ")}`);
    return new WithRetcode(
      Dict.of({ retcode: BigInt(code), stdout: stdout.toString(), stderr: stderr.toString(), truncated }),
      code,
    );
  },
});
