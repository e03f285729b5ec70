import { isUtf8 } from "node:buffer";
import { uniq } from "es-toolkit";
import { GitFailure, readFromGit } from "./run-git.ts";

export interface TreeEntry {
  /** A byte that is not UTF-8 becomes U+FFFD. */
  name: string;
  isUtf8: boolean;
  kind: "file" | "program" | "folder" | "link" | "submodule";
  id: string;
}

export interface Commit {
  id: string;
  tree: string;
}

type Taker = (name: string, id: string, bytes: Buffer) => void;

const KINDS: Record<string, TreeEntry["kind"]> = {
  100755: "program",
  40000: "folder",
  120000: "link",
  160000: "submodule",
};

/** The commits and trees of one mirror. They are read many at a time, and those that branches share only once. */
export class GitObjects {
  readonly trees = new Map<string, TreeEntry[]>();
  readonly linkTargets = new Map<string, Buffer>();

  constructor(private readonly repository: string) {}

  /** Finds the commit that each ID, whole or shortened, stands for. One that stands for none is left out. */
  async commits(ids: readonly string[]): Promise<Map<string, Commit>> {
    const found = new Map<string, Commit>();
    const names = uniq(ids).map((id) => `${id}^{commit}`);
    await this.#read(names, (name, id, bytes) => {
      found.set(name.split("^")[0]!, { id, tree: bytes.toString("latin1", "tree ".length, bytes.indexOf("\n")) });
    });
    return found;
  }

  /** Reads these trees and all below them, with the targets of their links. */
  async loadTrees(ids: readonly string[]): Promise<void> {
    const links = new Set<string>();
    for (let level = ids; level.length > 0;) {
      const below: string[] = [];
      await this.readAll(
        uniq(level).filter((id) => !this.trees.has(id)),
        (id, bytes) => {
          const entries = entriesIn(bytes, id.length / 2);
          this.trees.set(id, entries);
          for (const entry of entries) {
            if (entry.kind === "folder") below.push(entry.id);
            if (entry.kind === "link") links.add(entry.id);
          }
        },
      );
      level = below;
    }
    await this.readAll([...links], (id, bytes) => this.linkTargets.set(id, bytes));
  }

  /** Hands over each object in turn, and fails if one is missing. */
  async readAll(ids: readonly string[], take: (id: string, bytes: Buffer) => void): Promise<void> {
    const missing = new Set(ids);
    await this.#read(ids, (_name, id, bytes) => {
      missing.delete(id);
      take(id, bytes);
    });
    for (const id of missing) throw new GitFailure(`The object ${id} is missing.`);
  }

  /** git answers each name with "ID TYPE SIZE" and that many bytes on lines of their own, or with "NAME missing". */
  async #read(names: readonly string[], take: Taker): Promise<void> {
    if (names.length === 0) return;
    const parse = async (output: AsyncIterable<Buffer>): Promise<void> => {
      let [pieces, held, needed, answered] = [[] as Buffer[], 0, 0, 0];
      for await (const piece of output) {
        pieces.push(piece);
        if ((held += piece.length) < needed) continue;
        let rest = Buffer.concat(pieces);
        for (let end; (end = rest.indexOf("\n")) >= 0;) {
          const [id, , size] = rest.toString("latin1", 0, end).split(" ");
          needed = end + 1 + (size === undefined ? 0 : Number(size) + 1);
          if (rest.length < needed) break;
          if (size !== undefined) take(names[answered]!, id!, rest.subarray(end + 1, needed - 1));
          [rest, needed, answered] = [rest.subarray(needed), 0, answered + 1];
        }
        [pieces, held] = [[rest], rest.length];
      }
    };
    await readFromGit(this.repository, ["cat-file", "--batch", "--buffer"], parse, { input: `${names.join("\n")}\n` });
  }
}

/** A tree object is a run of "MODE NAME", a zero byte, and the ID in binary. */
function entriesIn(bytes: Buffer, idBytes: number): TreeEntry[] {
  const entries: TreeEntry[] = [];
  for (let start = 0; start < bytes.length;) {
    const space = bytes.indexOf(" ", start);
    const zero = bytes.indexOf(0, space);
    const name = bytes.subarray(space + 1, zero);
    const kind = KINDS[Number(bytes.toString("latin1", start, space))] ?? "file";
    start = zero + 1 + idBytes;
    entries.push({ name: name.toString(), isUtf8: isUtf8(name), kind, id: bytes.toString("hex", zero + 1, start) });
  }
  // git itself makes no such name, and refuses to check one out, as it would lead out of the folder.
  return entries.filter(({ name }) => !/^(\.{0,2}|\.git)$|\//.test(name));
}
