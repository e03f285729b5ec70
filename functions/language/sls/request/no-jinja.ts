import { DiagnosticError } from "../../../errors/diagnostic.ts";
import type { Syntax, TemplateSource } from "../../jinja/environment.ts";
import { isPlain, placesOf, type Span, type Spans, textIn } from "../../jinja/request/spans.ts";

/** Refuses a text that is about to be rendered, if a request's span in it would open a tag or add to one. */
export function requireNoJinja({ source, origin }: TemplateSource, spans: Spans, syntax: Syntax): void {
  const awkward = spans.filter((span) => !isPlain(textIn(source, span)));
  if (awkward.length === 0) return;
  const tags = tagsIn(source, syntax);
  const found = awkward.find(({ start, end }) => tags.some((tag) => tag.start < end && start < tag.end));
  if (!found) return;
  throw new DiagnosticError({
    code: "request-injection",
    at: { file: origin, line: source.slice(0, found.start).split("\n").length },
    cause: "This text is rendered as a template, and a value from a VM's request in it would be read as Jinja.",
    fix: `Remove "template", or give the value to the template under "context".`,
  });
}

/** Finds all that could be a tag, a comment or the header. An end mark inside quotes does not end a tag. */
function tagsIn(source: string, syntax: Syntax): Span[] {
  const marks: [open: string | null, close: string, hasQuotes?: boolean][] = [
    [syntax.variableStart, syntax.variableEnd, true],
    [syntax.blockStart, syntax.blockEnd, true],
    [syntax.lineStatementPrefix, "\n", true],
    [syntax.commentStart, syntax.commentEnd],
    [syntax.lineCommentPrefix, "\n"],
    ["#jinja2:", "\n"],
  ];
  return marks.flatMap(([open, close, hasQuotes]) =>
    placesOf(open ?? "", source).map(({ start, end }) => ({ start, end: endOfTag(source, end, close, hasQuotes) })),
  );
}

function endOfTag(source: string, from: number, close: string, hasQuotes = false): number {
  let [quote, depth] = ["", 0];
  for (let at = from; at < source.length; at++) {
    const character = source.charAt(at);
    if (quote) [at, quote] = [character === "\\" ? at + 1 : at, character === quote ? "" : quote];
    else if (depth <= 0 && source.startsWith(close, at)) return at + close.length;
    else if (hasQuotes && `"'`.includes(character)) quote = character;
    else if (hasQuotes) depth += Number("([{".includes(character)) - Number(")]}".includes(character));
  }
  return source.length;
}
