import { groupBy } from "es-toolkit";
import { globalArguments } from "../functions/engine/global-arguments.ts";
import { catalog } from "../functions/modules/loader/registry.ts";
import { type Documented, type Parameter, parametersOf } from "../functions/modules/sys/parameters.ts";

const GENERATED = "Generated from the schemas in `functions/modules/` by `npm run generate`.";

const STATES_INTRODUCTION = `An argument listed as refused is one that Salt honours and Seaspray does not: giving it fails the state. Any other unknown
argument gets a warning. Every state also takes \`names\`, \`order\`, \`use\`, the requisites, and these:`;

const FUNCTIONS_INTRODUCTION = `Each can be called from the command line, from a job message, and from a template as \`salt['module.function']\`.
Arguments are listed in their positional order. [Schedules](schedules.md) explains the \`schedule\` functions.`;

/** The module reference, by path. */
export async function referencePages(): Promise<[path: string, text: string][]> {
  const globals = parametersOf({ args: globalArguments }).filter(({ description }) => description !== "");
  return [
    [
      "docs/states.md",
      page("State functions", `${STATES_INTRODUCTION}\n\n${table(globals)}`, await catalog.states.loadAll()),
    ],
    ["docs/functions.md", page("Execution functions", FUNCTIONS_INTRODUCTION, await catalog.functions.loadAll())],
  ];
}

function page(title: string, introduction: string, items: Documented[]): string {
  const sorted = items.toSorted((one, other) => (one.name < other.name ? -1 : 1));
  const modules = Object.entries(groupBy(sorted, ({ name }) => name.replace(/\..*/, "")));
  const contents = modules.map(([module]) => `[${module}](#${module})`).join(", ");
  const sections = modules.flatMap(([module, members]) => [`## ${module}`, ...members.flatMap(entry)]);
  return `${[`# ${title}`, GENERATED, introduction, contents, ...sections].join("\n\n")}\n`;
}

function entry(item: Documented): string[] {
  const parameters = parametersOf(item);
  return [
    `### ${item.name}`,
    item.summary,
    ...(parameters.length > 0 ? [table(parameters)] : []),
    ...(item.unsupported?.length ? [`Refused: ${item.unsupported.map((name) => `\`${name}\``).join(", ")}.`] : []),
  ];
}

function table(parameters: readonly Parameter[]): string {
  const rows = parameters.map(({ name, usual, description }) => {
    const shown = usual === "" || usual === "required" ? usual : `\`${usual}\``;
    return `| ${[`\`${name}\``, shown, description].map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  });
  return ["| Argument | Default | Meaning |", "| --- | --- | --- |", ...rows].join("\n");
}
