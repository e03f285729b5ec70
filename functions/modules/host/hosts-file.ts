import ipaddr from "ipaddr.js";
import { fileLines, joinLines, type Lines, returnOf, withoutReturn, wordsIn } from "../shared/file/lines.ts";

interface Entry {
  index: number;
  address: string;
  names: string[];
  /** The line up to the end of its last name. */
  fields: string;
  /** The white space and the comment that follow `fields`. */
  rest: string;
}

/** Normalises an address for comparing, since an IPv6 address has many spellings. */
const canonical = (address: string): string =>
  address.includes(":") && ipaddr.isValid(address) ? ipaddr.parse(address).toNormalizedString() : address;

const isSameName = (one: string, other: string): boolean => one.toLowerCase() === other.toLowerCase();
const holds = ({ names }: Entry, name: string): boolean => names.some((other) => isSameName(other, name));

/** /etc/hosts, as the resolver reads it. Each edit says whether it changed anything. */
export class HostsFile {
  readonly #file: Lines;
  readonly #lines: (string | undefined)[];
  readonly #entries: Entry[];

  constructor(path: string, bytes: Buffer | undefined) {
    this.#file = fileLines(path, bytes);
    this.#lines = [...this.#file.lines];
    this.#entries = this.#file.lines.flatMap((line, index) => {
      const fields = withoutReturn(line).split("#", 1).join("").trimEnd();
      const [address, ...names] = wordsIn(fields);
      return address ? [{ index, address, names, fields, rest: withoutReturn(line).slice(fields.length) }] : [];
    });
  }

  get bytes(): Buffer {
    return joinLines(
      this.#file,
      this.#lines.filter((line) => line !== undefined),
    );
  }

  /** The names of each address, in the file's order. */
  get table(): Map<string, string[]> {
    const addresses = new Set(this.#entries.map(({ address }) => address));
    return new Map(Array.from(addresses, (address) => [address, this.namesOf(address)]));
  }

  namesOf(address: string): string[] {
    return this.#at(address).flatMap(({ names }) => names);
  }

  /** Gives an address exactly these names, on one line. */
  setNames(address: string, names: readonly string[]): boolean {
    const readable = this.#readable(address);
    const isSame = (entries: Entry[]): boolean => entries.flatMap((entry) => entry.names).join(" ") === names.join(" ");
    if (isSame(this.#at(address)) && isSame(readable)) return false;
    const kept = readable[0] ?? (names.length > 0 ? this.#append(address) : undefined);
    for (const entry of this.#at(address))
      this.#change(
        entry,
        entry === kept ? { names: [...names], fields: `${address}\t\t${names.join(" ")}` } : { names: [] },
      );
    return true;
  }

  otherAddresses(name: string, known: readonly string[]): Set<string> {
    const addresses = this.#entries.filter((entry) => holds(entry, name)).map(({ address }) => address);
    return new Set(addresses.filter((address) => !known.map(canonical).includes(canonical(address))));
  }

  add(address: string, name: string): boolean {
    const own = this.#readable(address);
    if (own.some((entry) => holds(entry, name))) return false;
    const entry = own[0] ?? this.#append(address);
    const gap = entry.names.length > 0 ? " " : "\t\t";
    this.#change(entry, { names: [...entry.names, name], fields: entry.fields + gap + name });
    return true;
  }

  setComment(address: string, name: string, comment: string): boolean {
    const entry = this.#readable(address).find((it) => holds(it, name));
    if (!entry || entry.rest.replace("#", "").trim() === comment) return false;
    this.#change(entry, { rest: `\t\t# ${comment}` });
    return true;
  }

  remove(address: string, name: string): boolean {
    const holders = this.#at(address).filter((entry) => holds(entry, name));
    for (const entry of holders) {
      this.#change(entry, {
        names: entry.names.filter((other) => !isSameName(other, name)),
        fields: entry.fields.replace(/[ \t]+([^ \t]+)/g, (whole, word: string) =>
          isSameName(word, name) ? "" : whole,
        ),
      });
    }
    return holders.length > 0;
  }

  #at(address: string): Entry[] {
    const wanted = canonical(address);
    return this.#entries.filter((entry) => canonical(entry.address) === wanted);
  }

  /**
   * Finds the entries for an address that the resolver can read. It takes a byte order mark for part of the first
   * address, and so passes over that line.
   */
  #readable(address: string): Entry[] {
    return this.#at(address).filter(({ index }) => index > 0 || !this.#file.mark);
  }

  #append(address: string): Entry {
    if (this.#file.mark && this.#lines.length === 0) this.#lines.push("");
    const entry = {
      index: this.#lines.push(this.#file.carriageReturn) - 1,
      address,
      names: [],
      fields: address,
      rest: "",
    };
    this.#entries.push(entry);
    return entry;
  }

  #change(entry: Entry, parts: Partial<Entry>): void {
    const { index, names, fields, rest } = Object.assign(entry, parts);
    this.#lines[index] = names.length > 0 ? fields + rest + returnOf(this.#lines[index] ?? "") : undefined;
  }
}
