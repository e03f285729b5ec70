import { Dict, fail, str, Tuple, type Value } from "../api.ts";
import { splitWords } from "../shared/words.ts";

/** The options of targets, which iptables knows only after `--jump`. */
const TARGET_OPTIONS =
  `j jump add-set and-mark and-tos checksum-fill clamp-mss-to-pmtu clustermac ctevents ctmask del-set
  ecn-tcp-remove exist expevents gateway hash-init hashmode helper label local-node log-ip-options log-level log-prefix
  log-tcp-options log-tcp-sequence log-uid mask new nfmask nflog-group nflog-prefix nflog-range nflog-size nflog-threshold
  nodst notrack on-ip on-port or-mark or-tos persistent queue-balance queue-bypass queue-num random random-fully
  rateest-ewmalog rateest-interval rateest-name reject-with restore restore-mark save-mark selctx set-class set-dscp
  set-dscp-class set-mark set-mss set-tos set-xmark strip-options timeout to to-destination to-ports to-source total-nodes
  tproxy-mark ttl-dec ttl-inc ttl-set type ulog-cprange ulog-nlgroup ulog-prefix ulog-qthreshold xor-mark xor-tos zone
  dst-pfx hl-dec hl-inc hl-set hmark-dport-mask hmark-dst-prefix hmark-mod hmark-offset hmark-proto-mask hmark-rnd
  hmark-spi-mask hmark-sport-mask hmark-src-prefix hmark-tuple led-always-blink led-delay led-trigger-id queue-cpu-fanout
  src-pfx to-port addr and-mask delude honeypot or-mask prefix reset reuse set-mac shift static tarpit tname ttl`.split(
    /\s+/,
  );

const ADDRESSES = ["source", "src", "s", "destination", "dst", "d"];

/** Without its value, one of these would be left out of the rule, or would take the next option for its value. */
const NEED_VALUES = [
  ...ADDRESSES,
  ..."if of i o in-interface out-interface protocol proto p match-set connstate dport sport dports sports".split(" "),
];

const NEGATION = /^(!\s*|not\s+)/;

const itemsOf = (value: Value): string[] => (value instanceof Tuple ? [...value.items] : [value].flat()).map(str);
const isBare = (value: Value): boolean => value === null || value === "" || value === true;

/** Takes a value as one word. Trees for Salt often wrap such a value in quotes, which are no part of it. */
function asOneWord(value: Value): string {
  if (str(value).includes("\n"))
    fail(`${JSON.stringify(str(value))} holds a line break, so iptables could not load the rules once they are saved.`);
  return str(value).replace(/^"([^"]*)"$|^'([^'\s]*)'$/, "$1$2");
}

/** Spells an option, with `!` before it if its value starts with that or with "not". */
function option(flag: string, value: Value): string[] {
  const items = isBare(value) ? [] : itemsOf(value);
  const words = splitWords(items.map((item) => item.replace(NEGATION, "")).join(","));
  return [...(items.some((item) => NEGATION.test(item)) ? ["!"] : []), flag, ...words];
}

/**
 * Turns a state's arguments into the words of a rule. They come in Salt's order, because iptables takes two rules for
 * the same only if their matches are in the same order, and a host may have rules that Salt added.
 */
export function ruleWords(given: Dict): string[] {
  const left = new Map(Array.from(given, ([key, value]) => [str(key), value]));
  for (const [key, value] of left) {
    if (NEED_VALUES.includes(key) && (isBare(value) || itemsOf(value).join("").trim() === ""))
      fail(`The rule's "${key}" is empty.`, "Give it a value, or leave it out.");
  }
  const words: string[] = [];
  const take = (key: string, spell: (value: Value) => string[]): void => {
    if (left.has(key)) words.push(...spell(left.get(key)!));
    left.delete(key);
  };
  const rename = (from: string, to: string): void => take(from, (value) => (left.set(to, value), []));
  const matches = left.has("match")
    ? itemsOf(left.get("match")!).flatMap((list) => list.split(",").map((name) => name.trim()))
    : [];
  const load = (match: string): string[] => (matches.includes(match) ? [] : (matches.push(match), ["-m", match]));

  rename("target", "jump");
  // The policy match has a --proto of its own.
  if (left.get("match") !== "policy") rename("proto", "protocol");
  const hasProtocol = left.has("protocol") || left.has("p");
  take("if", (value) => option("-i", value));
  take("of", (value) => option("-o", value));
  take("protocol", (value) => option("-p", value));
  left.delete("match");
  for (const match of matches) {
    words.push("-m", ...splitWords(match));
    if (["pknock", "quota2", "recent"].includes(match)) take("name_", (value) => ["--name", asOneWord(value)]);
  }
  take("proto", (value) => option("--proto", value));
  take("match-set", (sets) => itemsOf(sets).flatMap((set) => ["-m", "set", ...option("--match-set", set)]));
  take("connstate", (value) => [...load("state"), ...option("--state", value)]);
  for (const key of ["dport", "sport"]) take(key, (value) => option(`--${key}`, value));
  for (const key of ["dports", "sports"]) {
    if (left.has(key) && !hasProtocol) fail(`A rule with "${key}" needs a "protocol".`);
    take(key, (value) => [...load("multiport"), ...option(`--${key}`, value)]);
  }
  take("comment", (value) => [...load("comment"), "--comment", asOneWord(value)]);
  // With no value, it is the recent match's --set.
  if (!isBare(left.get("set") ?? null)) take("set", (value) => option("--match-set", value));
  for (const key of left.keys()) {
    if (!TARGET_OPTIONS.includes(key)) take(key, (value) => option(key.length === 1 ? `-${key}` : `--${key}`, value));
  }
  for (const key of TARGET_OPTIONS) {
    const spell = (value: Value): string[] => (key.endsWith("-set") ? splitWords(str(value)) : [asOneWord(value)]);
    take(key, (value) => [`--${key}`, ...(isBare(value) ? [] : spell(value))]);
  }
  return words;
}

/**
 * iptables makes a rule for each of several addresses, and its check says only whether all of them are there. So each is
 * taken by itself. A negated list stays whole, for iptables to refuse.
 */
export function onePerAddress(given: Dict): Dict[] {
  let rules = [given];
  for (const key of ADDRESSES) {
    const addresses = itemsOf(given.get(key) ?? []).flatMap((list) => list.split(",").map((item) => item.trim()));
    if (addresses.length < 2 || addresses.some((address) => NEGATION.test(address))) continue;
    rules = rules.flatMap((rule) => addresses.map((address) => new Dict([...rule, [key, address]])));
  }
  return rules;
}

/** Joins words so that `splitWords` gives them back. A comment is always in quotes, as it is in Salt. */
export function ruleText(words: readonly string[]): string {
  const needsQuotes = (word: string, index: number): boolean =>
    /^$|[\s"'\\]/.test(word) || words[index - 1] === "--comment";
  return words
    .map((word, index) => (needsQuotes(word, index) ? `"${word.replace(/["\\]/g, "\\$&")}"` : word))
    .join(" ");
}
