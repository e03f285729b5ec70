import { createHash } from "node:crypto";
import type { TreeFile } from "../../../ports/file-tree.ts";
import type { RunOptions } from "../../../ssh/shell.ts";
import { type Action, type Command, type FactReader, fail, type Plan, sh } from "../../api.ts";
import { type Hash, hashFact } from "./content-facts.ts";
import { download, downloadDigest, downloadHead } from "./download.ts";
import { digestFact, headFact, MAX_DIFF_BYTES } from "./facts.ts";
import { type SignatureArguments, verifying } from "./signature.ts";
import { hashMismatch } from "./source-hash.ts";
import type { Source, SourceReader } from "./source.ts";

/** What a file should hold. */
export interface Content {
  /** The digest of the bytes. It is unknown for a download, which has a `sourceHash` unless it goes unverified. */
  sha256?: string;
  sourceHash?: Hash;
  /** The mode of the source file, if there is one. */
  sourceMode?: string;
  /** Prints the bytes, given `body` as its input. When omitted, `body` is the bytes. */
  producer?: Command;
  /** An action that has the host remember what was learnt of the source. It is no change to report. */
  record?: Action;
  /** Reads the start of the bytes: at least as much as a diff needs. */
  head(): Promise<Buffer>;
  body(): RunOptions["stdin"];
}

export function held(content: string | Uint8Array): Content {
  const bytes = Buffer.isBuffer(content) ? content : Buffer.from(content);
  return { sha256: createHash("sha256").update(bytes).digest("hex"), head: async () => bytes, body: () => bytes };
}

export function streamed(file: TreeFile): Content {
  return {
    sha256: file.sha256,
    sourceMode: (file.mode & 0o7777).toString(8).padStart(4, "0"),
    body: () => ({ size: file.size, chunks: { [Symbol.asyncIterator]: () => file.stream()[Symbol.asyncIterator]() } }),
    async head() {
      const chunks: Uint8Array[] = [];
      let size = 0;
      for await (const chunk of file.stream()) {
        chunks.push(chunk);
        size += chunk.length;
        if (size > MAX_DIFF_BYTES) break;
      }
      return Buffer.concat(chunks);
    },
  };
}

/** Makes the content of a source of any size. With a hash, nothing is downloaded until the bytes are needed. */
export async function copied(source: Source, sourceHash: Hash | undefined, reader: SourceReader): Promise<Content> {
  const { host, context } = reader;
  if (source.kind === "tree") return streamed(source.file);
  if (source.kind === "host") {
    const { path, mode } = source;
    const actual = sourceHash && (await host.read(hashFact(path, sourceHash.type)));
    if (sourceHash && actual !== sourceHash.digest) fail(hashMismatch(sourceHash, path, actual ?? ""));
    const sha256 = await host.read(digestFact(path));
    const head = (): Promise<Buffer> => host.read(headFact(path));
    return { sha256, sourceMode: mode, producer: sh`cat -- ${path}`, head, body: () => undefined };
  }
  const { run, stdin } = download(source);
  return {
    sourceHash,
    producer: run,
    body: () => stdin,
    async head() {
      const bytes = await downloadHead(source, MAX_DIFF_BYTES + 1, context);
      return bytes instanceof Error ? fail(bytes.message) : bytes;
    },
  };
}

/** Makes the host verify the content's signature, if it must have one, before any of it is written. */
export async function signed(content: Content, given: SignatureArguments, reader: SourceReader): Promise<Content> {
  if (!given.signature) return content;
  return { ...content, producer: await verifying(content.producer ?? sh`cat`, given.signature, given, reader) };
}

/** Adds the digest to the content of an unverified download, which has to be fetched to learn it. */
export async function measured(content: Content, source: Source, { context }: SourceReader): Promise<Content> {
  return source.kind !== "web" || hashOf(content)
    ? content
    : { ...content, sha256: await downloadDigest(source, context) };
}

/** Adds a content's `record` to the plan that uses it. */
export function recorded(plan: Plan, content?: Content): Plan {
  return content?.record ? { ...plan, actions: [...plan.actions, content.record] } : plan;
}

export function hashOf({ sha256, sourceHash }: Content): Hash | undefined {
  return sha256 === undefined ? sourceHash : { type: "sha256", digest: sha256 };
}

export async function hasContent(path: string, content: Content, host: FactReader): Promise<boolean> {
  const hash = hashOf(content);
  return hash !== undefined && hash.digest === (await host.read(hashFact(path, hash.type)));
}
