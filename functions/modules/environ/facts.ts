import { defineFact, partsOf, sh } from "../api.ts";

export const variableFact = defineFact<string | null>({
  describe: (name) => `read the variable ${name}`,
  ask: (names) => sh`for _name in ${names}; do printenv "$_name"; printf '\0'; done`,
  parse: (output) => partsOf(output).map((line) => (line ? line.slice(0, -1) : null)),
});

/** All the variables. They are not checked again, because those that a shell sets differ from request to request. */
export const environmentFact = defineFact<ReadonlyMap<string, string>>({
  describe: () => "read the environment",
  skipsRecheck: true,
  ask: () => sh`env -0`,
  parse(output) {
    const entries = partsOf(output).map((entry) => entry.split("="));
    return [new Map(entries.map(([name = "", ...value]) => [name, value.join("=")]))];
  },
});
