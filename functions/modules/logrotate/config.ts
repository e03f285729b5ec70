import { basename } from "node:path/posix";
import { defineFact, type FactReader, fail, partsOf, PATH_LIMITS, sh, type Value } from "../api.ts";
import { type ConfigFile, readConfigFile } from "../shared/config-file.ts";

export interface Directive {
  file: ConfigFile;
  index: number;
  key: string;
  /** What follows the key, which is empty for a switch. */
  words: string;
}

export interface Block {
  file: ConfigFile;
  /** The paths and patterns of its logs. */
  names: string[];
  directives: Directive[];
  /** The index of the line that has its closing brace. */
  end: number;
}

/** A configuration file with all that it includes, in the order in which logrotate reads them. */
export interface Configuration {
  main: ConfigFile;
  globals: Directive[];
  blocks: Block[];
}

export const SCRIPTS = new Set(["prerotate", "postrotate", "firstaction", "lastaction", "preremove"]);

/** logrotate passes over these in an included directory, unless `tabooext` says otherwise. */
const TABOO =
  /(,v|~|\.(bak|cfsaved|disabled|dpkg-(bak|del|dist|new|old|tmp)|new|old|orig|rpm(new|orig|save)|swp|ucf-(dist|new|old)|rhn-cfg-tmp-.*))$/;
const MOST_DEPTH = 16;

/** The regular files in a directory, or the path itself if it is not one. */
const includedFact = defineFact<string[]>({
  describe: (path) => `list ${path}`,
  timeLimits: PATH_LIMITS,
  ask: (paths) => sh`for path in ${paths}; do
      if [ -d "$path" ]; then
        [ -r "$path" ] || exit
        for file in "$path"/*; do [ ! -f "$file" ] || printf '%s\n' "$file"; done
      else printf '%s\n' "$path"; fi
      printf '\0'
    done`,
  parse: (output) => partsOf(output).map((part) => part.split("\n").filter(Boolean)),
});

/** Gives a directive's value as Salt does: True for a switch, and a number where it is one. */
export const valueOf = ({ words }: Pick<Directive, "words">): Value =>
  words === "" ? true : /^-?\d+$/.test(words) ? BigInt(words) : words;

function parse(file: ConfigFile): (Directive | Block)[] {
  const parts: (Directive | Block)[] = [];
  let [names, isInScript] = [[] as string[], false];
  let block: Block | undefined;
  for (const [index, line] of file.lines.map((it) => it.trim()).entries()) {
    const [, key, words = ""] = /^([A-Za-z]+)(?:[\s=]+(.*))?$/s.exec(line) ?? [];
    if (isInScript) isInScript = key !== "endscript";
    else if (line === "" || line.startsWith("#")) continue;
    else if (key !== undefined) {
      (block?.directives ?? parts).push({ file, index, key, words });
      isInScript = SCRIPTS.has(key);
    } else if (block && line.startsWith("}")) {
      parts.push({ ...block, end: index });
      block = undefined;
    } else {
      const [header = "", rest] = line.split(/(?<!\$)\{(?![^\s{}]*,[^\s{}]*\})/);
      if (block || !/^\s*(#|$)/.test(rest ?? ""))
        fail(`Cannot read line ${index + 1} of ${file.path}.`, "Give each directive and brace a line of its own.");
      names.push(...Array.from(header.matchAll(/"([^"]*)"|'([^']*)'|\S+/g), (word) => word[1] ?? word[2] ?? word[0]));
      if (rest !== undefined) [block, names] = [{ file, names, directives: [], end: index }, []];
    }
  }
  return block || isInScript ? fail(`${file.path} ends inside a block.`) : parts;
}

export async function readConfiguration(path: string, host: FactReader): Promise<Configuration> {
  const expand = async (file: ConfigFile, depth: number): Promise<(Directive | Block)[]> => {
    if (depth > MOST_DEPTH) fail(`${file.path} is included more than ${MOST_DEPTH} deep.`);
    const parts = parse(file).map(async (part) => {
      if (!("key" in part) || part.key !== "include") return [part];
      const paths = (await host.read(includedFact(part.words))).filter((it) => !TABOO.test(basename(it))).toSorted();
      const included = await Promise.all(paths.map(async (it) => expand(await readConfigFile(it, host), depth + 1)));
      return [part, ...included.flat()];
    });
    return (await Promise.all(parts)).flat();
  };
  const main = await readConfigFile(path, host);
  const parts = await expand(main, 0);
  return { main, globals: parts.filter((part) => "key" in part), blocks: parts.filter((part) => "names" in part) };
}
