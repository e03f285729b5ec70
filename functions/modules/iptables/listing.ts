import { Dict } from "../api.ts";
import { splitWords } from "../shared/words.ts";

/** Salt's keys for the options that iptables-save spells in another way. */
const KEYS: Record<string, string> = {
  "-p": "protocol",
  "-s": "source",
  "-d": "destination",
  "-j": "jump",
  "-g": "goto",
  "-i": "in-interface",
  "-o": "out-interface",
  "-f": "fragment",
  "-m": "match",
  "--sport": "source_port",
  "--dport": "destination_port",
  "--sports": "source-ports",
  "--dports": "destination-ports",
};

/** The options whose value is any text, which may itself look like an option. */
const TAKES_TEXT = /^--(comment|string|\w*log-prefix)$/;

/** Gives each option's values. A negated one has "!" before its value. */
function optionsIn(words: readonly string[]): Map<string, string[]> {
  const found: [key: string, parts: string[]][] = [];
  for (const [index, word] of words.entries()) {
    const before = words[index - 1] ?? "";
    const isText = TAKES_TEXT.test(before);
    if (!isText && /^--?[a-z]/i.test(word))
      found.push([KEYS[word] ?? word.replace(/^-+/, ""), before === "!" ? ["!"] : []]);
    else if (isText || word !== "!") found.at(-1)?.[1].push(word);
  }
  const options = new Map<string, string[]>();
  for (const [key, parts] of found) options.set(key, [...(options.get(key) ?? []), parts.join(" ")]);
  return options;
}

/** Parses the output of iptables-save into Salt's mapping of tables, chains and rules. */
export function parseListing(lines: readonly string[]): Dict {
  const tables = new Dict();
  let chains = new Dict();
  for (const line of lines.map((written) => written.trim().replace(/^\[\d+:\d+\] /, ""))) {
    if (line.startsWith("*")) tables.set(line.slice(1), (chains = new Dict()));
    const [, name, policy, packets = "0", bytes = "0"] = /^:(\S+)\s+(\S+)(?:\s+\[(\d+):(\d+)\])?/.exec(line) ?? [];
    if (name) {
      chains.set(
        name,
        Dict.of({ policy, "packet count": packets, "byte count": bytes, rules: [], rules_comment: new Dict() }),
      );
    }
    if (!line.startsWith("-A ")) continue;
    const [, owner = "", ...words] = splitWords(line);
    const [chain, options] = [chains.get(owner), optionsIn(words)];
    if (!(chain instanceof Dict)) continue;
    const [rule, comment] = [new Dict(options), options.get("comment")?.[0]];
    (chain.get("rules") as Dict[]).push(rule);
    if (comment !== undefined) (chain.get("rules_comment") as Dict).set(comment, rule);
  }
  return tables;
}
