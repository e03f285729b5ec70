/**
 * Python's `strptime`. Luxon's own parser divides digits differently: for it a short year has up to four of them, so
 * that 260927 is a day in 2609.
 */
import { escapeRegExp } from "es-toolkit";
import { DateTime, Info } from "luxon";

const MONTH_OR_HOUR = "1[0-2]|0[1-9]|[1-9]";
const english = { locale: "en-US" };

/** What each directive matches. Python tries the same choices in the same order. */
const PATTERNS: Partial<Record<string, () => string>> = {
  Y: () => "\\d{4}",
  y: () => "\\d\\d",
  m: () => MONTH_OR_HOUR,
  b: () => Info.months("short", english).join("|"),
  B: () => Info.months("long", english).join("|"),
  d: () => "3[01]|[12]\\d|0[1-9]|[1-9]| [1-9]",
  j: () => "36[0-6]|3[0-5]\\d|[12]\\d\\d|0[1-9]\\d|00[1-9]|[1-9]\\d|0[1-9]|[1-9]",
  a: () => Info.weekdays("short", english).join("|"),
  A: () => Info.weekdays("long", english).join("|"),
  H: () => "2[0-3]|[01]\\d|\\d",
  I: () => MONTH_OR_HOUR,
  p: () => "am|pm",
  M: () => "[0-5]\\d|\\d",
  S: () => "6[01]|[0-5]\\d|\\d",
  f: () => "\\d{1,6}",
  z: () => "[+-]\\d\\d(?::?[0-5]\\d)?|Z",
  "%": () => "%",
};

const directivesOf = (format: string): string[] => [...format.matchAll(/%(.?)/gs)].map(([, letter]) => letter!);

/** Finds the first directive of a format that cannot be read, such as `%U`. */
export function unreadableDirective(format: string): string | undefined {
  const letter = directivesOf(format).find((it) => !PATTERNS[it]);
  return letter === undefined ? undefined : `%${letter}`;
}

/**
 * Reads a time, in UTC unless it has an offset. Gives undefined if the text does not fit the format, or has no year.
 * The caller has checked the format with `unreadableDirective`.
 */
export function strptime(written: string, format: string): DateTime | undefined {
  const source = format.replace(/%.?|\s+|[^%\s]+/gs, (piece) => {
    if (piece.startsWith("%")) return `(${PATTERNS[piece.slice(1)]!()})`;
    return piece.trim() === "" ? "\\s+" : escapeRegExp(piece);
  });
  const [whole, ...parts] = new RegExp(`^${source}`, "i").exec(written) ?? [];
  if (whole !== written) return undefined;
  return timeOf(Object.fromEntries(directivesOf(format).map((letter, index) => [letter, parts[index]!.toLowerCase()])));
}

function timeOf(read: Partial<Record<string, string>>): DateTime | undefined {
  const { Y, y, m = 1, b, B, d = 1, j, H = 0, I, p, M = 0, S = 0, f = "", z = "z" } = read;
  if (Y === undefined && y === undefined) return undefined;
  const name = (b ?? B)?.slice(0, 3);
  const month = name ? Info.months("short", english).findIndex((it) => it.toLowerCase() === name) + 1 : Number(m);
  const [, sign = "+", hours = 0, minutes = 0] = /([+-])(\d\d):?(\d\d)?/.exec(z) ?? [];
  const time = DateTime.fromObject(
    {
      year: Y ? Number(Y) : Number(y) + (Number(y) < 69 ? 2000 : 1900),
      ...(j ? { ordinal: Number(j) } : { month, day: Number(d) }),
      hour: I ? (Number(I) % 12) + (p === "pm" ? 12 : 0) : Number(H),
      minute: Number(M),
      second: Number(S),
      millisecond: Number(f.padEnd(3, "0").slice(0, 3)),
    },
    { zone: `UTC${sign}${hours}:${String(minutes).padStart(2, "0")}` },
  );
  return time.isValid ? time : undefined;
}
