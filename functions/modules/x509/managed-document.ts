/**
 * The `x509` module: private keys, certificates, requests and revocation lists, as in Salt's x509_v2. Documents are
 * built and compared here, by `format/`. Only their signing is done on the host, by `keys.ts`. This file has what the
 * states share: how a document is judged, and how its file is then written.
 */
import {
  amended,
  type CallContext,
  Dict,
  type FactReader,
  failureAmong,
  named,
  octalMode,
  type Plan,
  type Prober,
  refusedAtApply,
  type Report,
  reporting,
  runOrFail,
  str,
  text,
  type Value,
  type z,
} from "../api.ts";
import { fileArguments, probeFile } from "../file/managed-file.ts";
import { type ManagedFile, obstacleTo, planFile } from "../file/managed-plan.ts";
import { missingAccounts } from "../file/permissions.ts";
import { absolute } from "../file/write-functions.ts";
import { readFile } from "../shared/file/content-facts.ts";
import { type Content, held, recorded } from "../shared/file/content.ts";
import { destinationOf } from "../shared/file/edit.ts";
import { expandHome } from "../shared/file/facts.ts";
import { writeFailure, writeFile } from "../shared/file/write.ts";
import { algorithmOf, documentsIn, type Encoding, type Kind, pemText, type Signed } from "./format/documents.ts";

export const documentFile = fileArguments.omit({ show_changes: true, show_diff: true }).extend({
  name: text.describe("The file to manage."),
  mode: octalMode.optional().describe("Permissions, such as 0644. Left alone when omitted."),
});
type FileArguments = z.output<typeof documentFile>;

export const UNSUPPORTED_FOR_FILE = ["attrs", "selinux"];

/** Diffs are never shown, since a file may hold a private key. */
export const withoutDiffs = { show_changes: false, show_diff: false };

/** The host and the run, as building a document needs them. */
export interface Workshop {
  context: CallContext;
  host: FactReader;
}

export interface Verdict {
  /** What is wrong with the file. It is empty if nothing is. */
  changes: Dict;
  /** Makes the file's new content. A dry run never does, so the keys that it needs may not exist yet. */
  make(host: FactReader): Promise<Content> | Content;
}

export interface Found {
  file: ManagedFile;
  verdict?: Verdict;
  /** Whether another state has a `prereq` on this one. */
  isPrereqTarget?: boolean;
}

/** `judge` is given the path, and whether it is to be judged by what it holds. If it is not, `changes` says why. */
export async function probeDocument(
  given: FileArguments,
  host: Prober,
  judge: (path: string, absence: Dict | undefined, workshop: Workshop) => Promise<Verdict>,
): Promise<Found> {
  const path = await expandHome(given.name, host);
  const file = await probeFile(path, { ...given, ...withoutDiffs }, host);
  if (obstacleTo(given, file)) return { file };
  const isReplacedLink = file.at.link && !given.follow_symlinks;
  const absence = isReplacedLink
    ? Dict.of({ replaced: path })
    : file.at.kind === "file"
      ? undefined
      : Dict.of({ created: path });
  const { context, states } = await host.turn();
  const isPrereqTarget = states.some(
    ({ module, name, data }) => module === "x509" && name === given.name && data.has("prerequired"),
  );
  return { file, isPrereqTarget, verdict: await judge(path, absence, { context, host }) };
}

export function planDocument(noun: string, given: FileArguments, { file, verdict, isPrereqTarget }: Found): Plan {
  const plan = !verdict
    ? planFile(given, file)
    : verdict.changes.size === 0
      ? planOwnership(noun, planFile(given, file), isPrereqTarget)
      : planContent(noun, given, file, verdict);
  return named(file.path, refusedAtApply(missingAccounts(file.owner), plan));
}

/**
 * As in Salt, a new owner or mode is not among the state's changes, so it fires no `watch`. Nor may a `prereq` foresee
 * it, or the key would be replaced for a mere mode.
 */
function planOwnership(noun: string, plan: Plan, isPrereqTarget = false): Plan {
  const reworded = (report: Report): Report => {
    if (report.result === false) return report;
    const fixes = Array.from(report.changes ?? [], ([key, value]) => `${str(key)} ${str(value)}`).join(", ");
    const note = fixes && `. The file ${report.result ? "was" : "would be"} given ${fixes}`;
    return { result: isPrereqTarget || report.result, comment: `The ${noun} is in the correct state${note}` };
  };
  return { ...amended(plan, reworded), preview: async (host) => reworded(await plan.preview(host)) };
}

function planContent(noun: string, given: FileArguments, file: ManagedFile, verdict: Verdict): Plan {
  const { changes } = verdict;
  const verb = file.at.kind === "file" ? "recreated" : "created";
  return {
    ...reporting({ result: null, comment: `The ${noun} would have been ${verb}`, changes }),
    async next(_replies, host) {
      const content = await verdict.make(host);
      const writing = planFile(given, { ...file, content, diff: "" });
      if (writing.actions.length === 0) return writing;
      return {
        ...recorded(writing, content),
        conclude(replies) {
          const failed = failureAmong(replies);
          if (!failed) return { result: true, comment: `The ${noun} has been ${verb}`, changes };
          return { result: false, ...writeFailure(failed), changes: replies[0] === failed ? undefined : changes };
        },
      };
    },
  };
}

/** What a state or a function wants of a signed document. */
export interface Design<Document> {
  /** Lists how a document differs from the design. A value that is undefined is no difference. */
  differences(current: Document): Record<string, Value | undefined>;
  /** Makes and signs a document, in the place of `current` if there is one. */
  issue(current?: Document): Promise<Buffer>;
}

export function fileBytes(kind: Kind<unknown>, documents: readonly Buffer[], encoding: Encoding): Buffer {
  if (encoding === "der") return documents[0]!;
  return Buffer.from(documents.map((bytes) => pemText({ label: kind.label, bytes })).join(""));
}

/** What a file holds. `changes` are those that its form alone calls for. */
export interface Stored<Document> {
  all: Document[];
  encoding: string;
  changes?: Dict;
}

interface Subject<Document> {
  /** Reads the file, if it is in a form that `documentsIn` cannot read. */
  open?(path: string): Promise<Stored<Document> | undefined>;
  /** Makes the file's content from its documents. */
  pack(documents: Buffer[]): Content;
  kind: Kind<Document>;
  design(workshop: Workshop): Promise<Design<Document>>;
  /** The documents that follow it in the file. */
  chain?(host: FactReader): Promise<Buffer[]>;
  /** An action that goes with each new document. */
  onIssue?(document: Document): Content["record"];
}

/** Judges a file that should hold a signed document. One that is only in the wrong form is not signed again. */
export function probeSigned<Document extends Signed>(
  given: FileArguments & { encoding: string },
  prober: Prober,
  subject: Subject<Document>,
): Promise<Found> {
  const { kind } = subject;
  return probeDocument(given, prober, async (path, absence, { context, host }) => {
    const stored: Stored<Document> | undefined = absence
      ? undefined
      : ((await subject.open?.(path)) ?? documentsIn(kind, (await readFile(path, host)) ?? Buffer.alloc(0)));
    const { all: [current, ...others] = [], encoding, changes } = stored ?? {};
    const wrongs = current && Dict.of((await subject.design({ context, host })).differences(current));
    const make = async (reader: FactReader): Promise<Content> => {
      const kept = wrongs?.size === 0 ? current?.whole : undefined;
      const document = kept ?? (await (await subject.design({ context, host: reader })).issue(current));
      const content = subject.pack([document, ...((await subject.chain?.(reader)) ?? [])]);
      return { ...content, record: kept ? undefined : subject.onIssue?.(kind.parse(document)) };
    };
    if (!wrongs) return { changes: absence ?? changes ?? Dict.of({ replaced: path }), make };
    const chain = await subject.chain?.(host);
    const isSameChain = !chain || Buffer.concat(chain).equals(Buffer.concat(others.map(({ whole }) => whole)));
    const form = {
      encoding: encoding === given.encoding ? undefined : given.encoding,
      additional_certs: !isSameChain || undefined,
    };
    return { changes: new Dict([...Dict.of(form), ...(changes ?? []), ...wrongs]), make };
  });
}

/** Gives the wanted digest, if a document was signed with another. */
export function otherDigest(document: Signed, wanted: string): string | undefined {
  return (algorithmOf(document)?.digest ?? wanted) === wanted ? undefined : wanted;
}

export const outputPath = text.nullish().describe("Write it to this file on the host, and do not give it.");

/** Writes what a function has made to a file, which only its owner can read if it is new. */
export async function handOver(
  noun: string,
  content: Content,
  written: string,
  context: CallContext,
  mode?: string,
): Promise<string> {
  const found = await absolute(written, context);
  await runOrFail(
    context,
    writeFile({ path: destinationOf(found), content, newMode: "0600", attributes: { mode } }),
    `Could not write ${found.path}`,
  );
  return `${noun} written to ${found.path}`;
}

/** Gives a document as a function returns it, or else writes it to `path`. */
export async function returned(
  bytes: Buffer,
  { path, encoding }: { path?: string | null; encoding: Encoding },
  context: CallContext,
): Promise<string> {
  if (path) return handOver(encoding.toUpperCase(), held(bytes), path, context);
  return bytes.toString(encoding === "pem" ? "utf8" : "base64");
}
