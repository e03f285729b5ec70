import { sh } from "../../ssh/command.ts";
import { defineFilesFact, type RepositoryFile } from "./files.ts";

/** apt's sources, in both of its formats. */

export const sourcesFact = defineFilesFact(
  sh`/etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources`,
);

export interface Source {
  disabled: boolean;
  type: string;
  /** By name, such as signed-by. */
  options: Record<string, string>;
  uri: string;
  dist: string;
  comps: string[];
  comment?: string;
}

export interface Listed extends Source {
  file: RepositoryFile;
  /** Absent in a deb822 file, which is never rewritten. */
  index?: number;
}

const LINE = /^\s*(#+\s*)?(deb|deb-src)\s+(?:\[([^\]]*)\]\s*)?([a-z][\w+.-]*:\S+)\s+([^\s#]+)([^#]*)(?:#(.*))?$/;

const wordsOf = (text = ""): string[] => text.split(/\s+/).filter(Boolean);

export function parseLine(line: string): Source | undefined {
  const [, hashes, type, written, uri = "", dist = "", comps, comment] = LINE.exec(line) ?? [];
  if (type === undefined) return undefined;
  const options = Object.fromEntries(wordsOf(written).map((option) => option.split(/=(.*)/, 2)));
  return { disabled: Boolean(hashes), type, options, uri, dist, comps: wordsOf(comps), comment: comment?.trim() };
}

export function formatLine({ disabled, type, options, uri, dist, comps, comment }: Source): string {
  const written = Object.entries(options).map((option) => option.join("="));
  const bracketed = written.length > 0 && `[${written.join(" ")}]`;
  return [disabled && "#", type, bracketed, uri, dist, ...comps, comment && `# ${comment}`].filter(Boolean).join(" ");
}

const OPTION_BY_FIELD = { architectures: "arch", "signed-by": "signed-by", trusted: "trusted" };

function parseStanza(stanza: string): Source[] {
  const matches = stanza.replace(/^#.*\n?/gm, "").matchAll(/^([\w-]+):(.*(?:\n[ \t].*)*)/gm);
  const fields = new Map(Array.from(matches, ([, key = "", value]) => [key.toLowerCase(), wordsOf(value)]));
  const all = (field: string): string[] => fields.get(field) ?? [];
  const present = Object.entries(OPTION_BY_FIELD).filter(([field]) => fields.has(field));
  const shared = {
    disabled: all("enabled")[0] === "no",
    options: Object.fromEntries(present.map(([field, option]) => [option, all(field).join(",")])),
    comps: all("components"),
  };
  return all("types").flatMap((type) =>
    all("uris").flatMap((uri) => all("suites").map((dist) => ({ ...shared, type, uri, dist }))),
  );
}

export function sourcesIn(files: readonly RepositoryFile[]): Listed[] {
  return files.flatMap((file): Listed[] => {
    if (file.path.endsWith(".sources")) {
      return file.lines
        .join("\n")
        .split(/\n\s*\n/)
        .flatMap(parseStanza)
        .map((source) => ({ ...source, file }));
    }
    return file.lines.flatMap((line, index) => {
      const source = parseLine(line);
      return source ? [{ ...source, file, index }] : [];
    });
  });
}

/** Whether both name some of the same packages. */
export function overlaps(one: Source, other: Source): boolean {
  const placeOf = ({ type, uri, dist }: Source): string => `${type} ${uri.replace(/\/+$/, "")} ${dist}`;
  const sharesComponent = one.comps.length === 0 || one.comps.some((component) => other.comps.includes(component));
  return placeOf(one) === placeOf(other) && sharesComponent;
}
