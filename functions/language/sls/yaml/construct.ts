import { type Alias, isAlias, isMap, isScalar, type ParsedNode, type Scalar, type YAMLMap, type YAMLSeq } from "yaml";
import { didYouMean } from "../../../errors/suggest.ts";
import { Dict, type Value } from "../../values/value.ts";
import { textOfScalar } from "./scalar-text.ts";
import { implicitType, scalarValue } from "./scalars.ts";
import { MAX_DEPTH, overLimit, type YamlProblem } from "./syntax.ts";

const CORE_TAG = "tag:yaml.org,2002:";

/** What aliases may add to a document: one for each value, and one more for each 16 characters of text. */
const MAX_ALIASED_SIZE = 1_000_000;
const MAX_PROBLEMS = 100;

export interface Constructed {
  value: Value;
  /** For each mapping and list, the offset in the text of each key or index. */
  offsets: Map<Dict | Value[], Map<Value, number>>;
  problems: YamlProblem[];
}

interface Anchored {
  value: Value;
  size: number;
  height: number;
}

interface Entry {
  key: Value;
  value: Value;
  offset: number;
}

/** Turns a syntax tree into values by the rules of Salt's loader. */
export function construct(root: ParsedNode | null, document: string): Constructed {
  const builder = new Builder(document);
  return { value: builder.build(root, 0), offsets: builder.offsets, problems: builder.problems.slice(0, MAX_PROBLEMS) };
}

class Builder {
  readonly offsets: Constructed["offsets"] = new Map();
  readonly problems: YamlProblem[] = [];
  /** An anchor is `undefined` while its own content is being built. */
  readonly #anchors = new Map<string, Anchored | undefined>();
  #size = 0;
  #aliasedSize = 0;
  #deepest = 0;

  constructor(private readonly document: string) {}

  build(node: ParsedNode | null, depth: number): Value {
    if (!node || this.problems.length >= MAX_PROBLEMS) return null;
    if (isAlias(node)) return this.#alias(node, depth);
    if (!node.anchor) return this.#content(node, depth);
    if (this.#anchors.has(node.anchor)) {
      this.#report(node, "yaml-anchor", `The anchor "&${node.anchor}" is defined twice.`, "Rename one of them.");
    }
    this.#anchors.set(node.anchor, undefined);
    const [sizeBefore, deepestBefore] = [this.#size, this.#deepest];
    this.#deepest = depth;
    const value = this.#content(node, depth);
    this.#anchors.set(node.anchor, { value, size: this.#size - sizeBefore, height: this.#deepest - depth });
    this.#deepest = Math.max(this.#deepest, deepestBefore);
    return value;
  }

  #content(node: Exclude<ParsedNode, Alias.Parsed>, depth: number): Value {
    this.#size += 1;
    this.#deepest = Math.max(this.#deepest, depth);
    if (isScalar(node)) return this.#scalar(node);
    if (node.tag && node.tag !== CORE_TAG + (isMap(node) ? "map" : "seq")) {
      return this.#report(node, "yaml-tag", `The tag ${node.tag.replace(CORE_TAG, "!!")} is not supported here.`);
    }
    return isMap(node) ? this.#mapping(node, depth + 1) : this.#list(node, depth + 1);
  }

  #alias(node: Alias.Parsed, depth: number): Value {
    const anchored = this.#anchors.get(node.source);
    if (!anchored) {
      const fault = this.#anchors.has(node.source) ? "is inside its own anchor" : "has no anchor before it";
      const fix = didYouMean(node.source, this.#anchors.keys()) ?? `Put text that starts with "*" in quotes.`;
      return this.#report(node, "yaml-anchor", `The alias "*${node.source}" ${fault}.`, fix);
    }
    if (this.#aliasedSize > MAX_ALIASED_SIZE) return new Dict();
    this.#size += anchored.size;
    this.#aliasedSize += anchored.size;
    this.#deepest = Math.max(this.#deepest, depth + anchored.height);
    if (this.#aliasedSize > MAX_ALIASED_SIZE || this.#deepest > MAX_DEPTH) {
      this.#aliasedSize = Infinity;
      const limits = `${MAX_ALIASED_SIZE} values or ${MAX_DEPTH} levels`;
      this.problems.push(overLimit(node.range[0], `has aliases that expand to more than ${limits}`));
    }
    return anchored.value;
  }

  #scalar(node: Scalar.Parsed): Value {
    const text = textOfScalar(node, this.document);
    const type = typeOf(node);
    this.#size += text.length >> 4;
    const value = scalarValue(type, text);
    if (value !== undefined) return value;
    const cause = node.tag
      ? `This value cannot be read with the tag ${node.tag.replace(CORE_TAG, "!!")}.`
      : `YAML cannot read a bare ${text.slice(0, 40)} as a value.`;
    return this.#report(node, "yaml-tag", cause, "If this is meant as text, put it in quotes.");
  }

  #list(node: YAMLSeq.Parsed, depth: number): Value[] {
    const list = node.items.map((item) => this.build(item, depth));
    this.offsets.set(list, new Map(node.items.map((item, index) => [index, item.range[0]])));
    return list;
  }

  #mapping(node: YAMLMap.Parsed, depth: number): Dict {
    const own: Entry[] = [];
    const merged: Entry[][] = [];
    for (const pair of node.items) {
      const keyType = isScalar(pair.key) ? typeOf(pair.key) : undefined;
      if (keyType === "merge") {
        merged.push(this.#mergedEntries(pair.key, this.build(pair.value, depth)));
        continue;
      }
      const key = keyType === "value" ? "=" : this.build(pair.key, depth);
      const value = this.build(pair.value, depth);
      if (key instanceof Dict || Array.isArray(key)) {
        const fix = `Look for "{{ ... }}" that Jinja did not render, and put text that starts with "{" or "[" in quotes.`;
        this.#report(pair.key, "yaml-key", "A mapping or a list cannot be a key.", fix);
      } else if (pair.key.range[0] === pair.key.range[1]) {
        this.#report(pair.key, "yaml-key", `There is no key before this ":".`, "Look for a variable that is empty.");
      } else own.push({ key, value, offset: pair.key.range[0] });
    }
    if (merged.length === 0) return this.#dictOf(own);
    const overridden = new Dict(own.map(({ key }) => [key, null]));
    return this.#dictOf([...merged.flat().filter(({ key }) => !overridden.has(key)), ...own]);
  }

  #mergedEntries(mergeKey: ParsedNode, sources: Value): Entry[] {
    return (Array.isArray(sources) ? sources.toReversed() : [sources]).flatMap((source) => {
      if (source instanceof Dict) {
        return Array.from(source, ([key, value]) => ({ key, value, offset: mergeKey.range[0] }));
      }
      this.#report(mergeKey, "yaml-merge", `"<<" takes a mapping, or a list of mappings.`);
      return [];
    });
  }

  /**
   * Builds a mapping, and reports duplicate keys. Unlike other YAML readers, Salt refuses a key that two merged
   * mappings share.
   */
  #dictOf(entries: Entry[]): Dict {
    const dict = new Dict();
    const offsets = new Map<Value, number>();
    for (const { key, value, offset } of entries) {
      if (dict.has(key)) {
        const cause = `found conflicting ID '${key as string}': this mapping already has that key.`;
        this.problems.push({ offset, code: "duplicate-key", cause, fix: "Rename or remove one of the two." });
      }
      dict.set(key, value);
      offsets.set(key, offset);
    }
    this.offsets.set(dict, offsets);
    return dict;
  }

  #report(node: ParsedNode, code: string, cause: string, fix?: string): null {
    this.problems.push({ offset: node.range[0], code, cause, fix });
    return null;
  }
}

export function typeOf({ tag, type, source }: Scalar.Parsed): string {
  if (tag && tag !== "!") return tag.replace(CORE_TAG, "");
  return type === "PLAIN" || tag ? implicitType(source) : "str";
}
