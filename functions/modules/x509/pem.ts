import { compilePattern } from "../../language/values/regex.ts";
import {
  ACTS_WITHOUT_COMMANDS,
  defineFunction,
  defineState,
  Dict,
  type FactReader,
  fail,
  named,
  partsOf,
  proberOf,
  READS_CONTENTS,
  refusedAtApply,
  runOrFail,
  sh,
  text,
  z,
} from "../api.ts";
import { compare, probeFile } from "../file/managed-file.ts";
import { obstacleTo, planFile } from "../file/managed-plan.ts";
import { missingAccounts } from "../file/permissions.ts";
import { expandGlob } from "../file/read-functions.ts";
import { held } from "../shared/file/content.ts";
import { expandHome } from "../shared/file/facts.ts";
import { type PemBlock, pemBlocks, pemText } from "./format/documents.ts";
import { bytesOf, originOf } from "./inputs.ts";
import { documentFile, handOver, UNSUPPORTED_FOR_FILE, withoutDiffs } from "./managed-document.ts";

const pem = text.describe("A text in PEM, whose line breaks may have been lost, or a path on the host.");
const pemType = text.nullish().describe("A pattern for the block's label, such as CERTIFICATE.");

const blocksIn = async (written: string, host: FactReader): Promise<PemBlock[]> =>
  pemBlocks((await bytesOf(written, host)).toString("latin1"));

async function requireBlocks(written: string, host: FactReader, type?: string | null): Promise<string[]> {
  const isWanted = ({ label }: PemBlock): boolean => !type || Boolean(compilePattern(`(?:${type})$`).match(label));
  const blocks = (await blocksIn(written, host)).filter(isWanted).map(pemText);
  return blocks.length > 0
    ? blocks
    : fail(`${originOf(written)} holds no PEM block${type ? ` of the type ${type}` : ""}.`);
}

export const pemManaged = defineState("x509.pem_managed", {
  runsNoCommand: true,
  needsNoFreshStart: true,
  summary: "Keeps a text in PEM in a file, with its lines laid out properly.",
  args: documentFile.extend({ text: pem }),
  unsupported: UNSUPPORTED_FOR_FILE,
  async probe(given, host) {
    const settings = { ...given, ...withoutDiffs };
    const found = await probeFile(await expandHome(given.name, host), settings, host);
    if (obstacleTo(given, found)) return found;
    return compare(found, held((await requireBlocks(given.text, host)).join("")), settings, host);
  },
  plan: (given, found) => named(found.path, refusedAtApply(missingAccounts(found.owner), planFile(given, found))),
});

export const pemFunctions = [
  defineFunction("x509.get_pem_entry", {
    ...READS_CONTENTS,
    secretArgs: ["text"],
    summary: "Gives the first PEM block of a text, with its lines laid out properly.",
    args: z.object({ text: pem, pem_type: pemType }),
    run: async (given, context) => (await requireBlocks(given.text, proberOf(context), given.pem_type))[0]!,
  }),
  defineFunction("x509.get_pem_entries", {
    ...READS_CONTENTS,
    summary: "Gives the first PEM block of each file that a glob matches, by path.",
    args: z.object({ glob_path: z.string().startsWith("/", "must be absolute").describe("The glob.") }),
    async run({ glob_path: glob }, context) {
      const run = sh`${expandGlob(glob)}; for path; do [ ! -f "$path" ] || printf '%s\0' "$path"; done`;
      const [paths, host] = [partsOf(await runOrFail(context, { run }, `Could not list ${glob}`)), proberOf(context)];
      const blocks = await Promise.all(paths.map((path) => blocksIn(path, host)));
      return new Dict(
        blocks.flatMap(([first], index): [string, string][] => (first ? [[paths[index]!, pemText(first)]] : [])),
      );
    },
  }),
  defineFunction("x509.write_pem", {
    ...ACTS_WITHOUT_COMMANDS,
    secretArgs: ["text"],
    summary: "Writes the first PEM block of a text to a file.",
    args: z.object({
      text: pem,
      path: text.describe("The file."),
      overwrite: z.literal(true, "must be True").optional().describe("Accepted. The whole file is always replaced."),
      pem_type: pemType,
    }),
    async run(given, context) {
      const [block = ""] = await requireBlocks(given.text, proberOf(context), given.pem_type);
      return handOver("PEM", held(block), given.path, context);
    },
  }),
];
