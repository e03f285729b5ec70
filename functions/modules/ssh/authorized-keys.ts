import { z } from "../api.ts";
import { returnOf } from "../shared/file/lines.ts";
import type { UserFile } from "./user-file.ts";
import { linesOfUserFile } from "./user-lines.ts";

/** A line of authorized_keys. */
export interface Key {
  options: string;
  type: string;
  blob: string;
  comment: string;
}

export function parseKey(line: string): Key | undefined {
  const pattern = /^(?!#)(?:((?:[^\s"]|"(?:[^"\\]|\\.)*")+)\s+)??((?:sk-)?(?:ssh|ecdsa|rsa)-[\w@.-]+)\s+(\S+)\s*(.*)$/s;
  const [, options = "", type, blob = "", comment = ""] = pattern.exec(line.trim()) ?? [];
  return type === undefined ? undefined : { options, type, blob, comment: comment.replace(/\s+/g, " ") };
}

const format = ({ options, type, blob, comment }: Key): string =>
  `${options && `${options} `}${type} ${blob} ${comment}`;

/** Says why sshd could not use one of the keys. It would pass over such a line, and the user would be locked out. */
export function faultAmong(keys: readonly Key[]): string | undefined {
  if (keys.some(({ blob }) => !z.base64().min(1).safeParse(blob).success))
    return "Invalid public ssh key, most likely has spaces or invalid syntax";
  const unreadable = keys.find((key) => parseKey(format(key))?.options !== key.options);
  return unreadable && `sshd cannot read the options ${unreadable.options}. Put a value with spaces in double quotes.`;
}

/** Gives the file's lines with each of the keys as it is wanted, and says which of them that adds or updates. */
export function withKeys(file: UserFile, keys: readonly Key[]): { lines: string[]; added: Key[]; updated: Key[] } {
  const { mark, carriageReturn, lines: written } = linesOfUserFile(file);
  // sshd takes a byte order mark for part of the first line, which then admits nobody.
  const lines = written.map((line, index) => ({ line, key: index === 0 && mark ? undefined : parseKey(line) }));
  const updated = new Set<Key>();
  const kept = lines.map(({ line, key }) => {
    const wanted = keys.find(({ blob }) => blob === key?.blob);
    if (!key || !wanted || format(key) === format(wanted)) return line;
    updated.add(wanted);
    return format(wanted) + returnOf(line);
  });
  const added = keys.filter(({ blob }) => !lines.some(({ key }) => key?.blob === blob));
  return { lines: [...kept, ...added.map((key) => format(key) + carriageReturn)], added, updated: [...updated] };
}
