import { type Action, fail, sh } from "../api.ts";
import { splitWords } from "../shared/words.ts";

/** What to have augtool do. */
export interface Script {
  context?: string;
  lens?: string;
  loadPath: readonly string[];
  changes: readonly string[];
}

/** Each of Salt's commands, with augtool's name for it and how many arguments it may take. */
const COMMANDS = new Map<string, [name: string, counts: number[]]>([
  ["set", ["set", [1, 2]]],
  ["setm", ["setm", [2, 3]]],
  ["mv", ["mv", [2]]],
  ["move", ["mv", [2]]],
  ["ins", ["ins", [3]]],
  ["insert", ["ins", [3]]],
  ["rm", ["rm", [1]]],
  ["remove", ["rm", [1]]],
]);

/** augtool has a value hold anything, if it is escaped like this. */
const quotedValue = (value: string): string =>
  `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n").replaceAll("\t", "\\t")}"`;

/** In a path, augtool leaves quotes and blanks alone between square brackets. Those outside are escaped. */
export function quotedPath(path: string): string {
  if (/[\r\n]/.test(path)) fail("A path for Augeas cannot hold a line break.");
  let depth = 0;
  return path.replace(/\\.|[[\] "']/g, (found) => {
    depth += found === "[" ? 1 : found === "]" ? -1 : 0;
    if (depth > 0 || found.length > 1 || "[]".includes(found)) return found;
    return found === '"' ? `'"'` : `"${found}"`;
  });
}

/** Translates one of Salt's changes into a line for augtool, and gives the path that it is about. */
export function translate(change: string, context: string | undefined): { line: string; path: string } {
  const [written = "", ...words] = splitWords(change);
  const [command, counts] = COMMANDS.get(written) ?? fail(`Error: Command ${written} is not supported (yet)`);
  // The change itself is not shown, because its value may be a secret.
  if (!counts.includes(words.length))
    fail(`Error: ${written} takes ${counts.join(" or ")} arguments, not ${words.length}.`);
  const relative = words[command === "ins" ? 2 : 0]!;
  if (!context && !relative.startsWith("/files"))
    fail(`Error: Changes should be prefixed with /files if no context is provided, and ${relative} is not.`);
  const inside = relative.replace(/^\/+/, "");
  const path = !context || relative.startsWith(context) ? relative : [context, inside].filter(Boolean).join("/");
  const [, second = "", third] = words;
  if (command === "ins") {
    if (second !== "before" && second !== "after") fail(`Error: Expected "before" or "after", not ${second}`);
    return { path, line: `ins ${quotedValue(words[0]!)} ${second} ${quotedPath(path)}` };
  }
  const rest =
    command === "set"
      ? words.slice(1).map(quotedValue)
      : words
          .slice(1, 2)
          .map(quotedPath)
          .concat(third === undefined ? [] : quotedValue(third));
  return { path, line: [command, quotedPath(path), ...rest].join(" ") };
}

/** Runs lines in augtool, after loading the script's files. The lines go on stdin, since values may be secret. */
export function augtool({ context, lens, loadPath }: Omit<Script, "changes">, lines: readonly string[]): Action {
  const file = context?.replace(/^\/files/, "");
  const load = lens && file ? [`transform ${quotedValue(lens)} incl ${quotedValue(file)}`, "load"] : [];
  const flags = [...loadPath.map((path) => `--include=${path}`), ...(load.length > 0 ? ["--noautoload"] : [])];
  return {
    run: sh`command -v augtool >/dev/null || { echo 'The host has no augtool. Install augeas-tools or augeas.' >&2; exit 127; }
      unset AUGEAS_ROOT; LC_ALL=C augtool ${flags}`,
    stdin: Buffer.from([...load, ...lines, ""].join("\n")),
  };
}
