import { memoize } from "es-toolkit";
import { DiagnosticError } from "../errors/diagnostic.ts";

class Command {
  // A private field makes the type nominal, so that a plain object cannot pass for a quoted command.
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  get text(): string {
    return this.#text;
  }
}
export type { Command };

export const isCommand = (value: unknown): value is Command => value instanceof Command;

type Word = string | Command;

const isWord = (value: Word | readonly Word[]): value is Word => !Array.isArray(value);

const piecesOf = memoize((parts: TemplateStringsArray) => parts.raw.map((part) => part.replaceAll("\\${", "${")));

function quote(word: Word): string {
  if (word instanceof Command) return word.text;
  // A shell drops a NUL silently, and would act on a name other than the one given.
  if (word.includes("\0")) {
    throw new DiagnosticError({ code: "nul-character", cause: "A name or a command cannot hold a NUL character." });
  }
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** Keeps a subshell apart from a parenthesis before it, because a shell may take `((` for the start of arithmetic. */
const after = (piece: string, word: string): string =>
  piece.endsWith("(") && word.startsWith("(") ? ` ${word}` : word;

/**
 * Makes a `Command`, and is the only way to make one from text. Every placeholder is quoted, and a list becomes one
 * word an item. Keep placeholders outside quotes, and put `--` before a value that could start with a dash. Backslashes
 * reach the shell as written, except that `\${` gives the shell's own `${`.
 */
export function sh(parts: TemplateStringsArray, ...values: (Word | readonly Word[])[]): Command {
  const words = values.map((value) => (isWord(value) ? quote(value) : value.map(quote).join(" ")));
  const pieces = piecesOf(parts);
  return new Command(
    pieces.reduce((text, piece, index) => text + after(pieces[index - 1]!, words[index - 1]!) + piece),
  );
}

/** Joins commands so that they run in turn, up to the first that fails. */
export function allOf(commands: readonly Command[]): Command {
  return new Command(commands.map(({ text }) => `{ ${text}\n}`).join(" && ") || ":");
}
