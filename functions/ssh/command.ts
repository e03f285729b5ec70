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

type Word = string | Command;

function quote(word: Word): string {
  if (word instanceof Command) return word.text;
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/**
 * The only way to make a `Command`. Every placeholder is quoted, and a list becomes one word an item.
 * Keep placeholders outside quotes, and put `--` before a value that could start with a dash.
 */
export function sh(parts: TemplateStringsArray, ...values: (Word | readonly Word[])[]): Command {
  return new Command(String.raw(parts, ...values.map((value) => [value].flat().map(quote).join(" "))));
}
