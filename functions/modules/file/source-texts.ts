import { anyValue, fail, isTruthy, oneOrMany, type Prober, str, templateEngine, text, z } from "../api.ts";
import { expectedHash } from "../shared/file/source-hash.ts";
import { findSource, renderSource, renderSourceText, sources } from "../shared/file/source.ts";
import { templateArguments, variablesOf, verifiedText } from "./managed-content.ts";

export const sourceTextArguments = z.object({
  source: sources.optional().describe("A file that holds the text."),
  source_hash: text.optional().describe("The hash that it must have, if it is downloaded."),
  sources: sources.optional().describe("Several such files, all of which are used."),
  source_hashes: oneOrMany(anyValue).default([]).describe("Their hashes, in the same order."),
  ...templateArguments.shape,
  template: templateEngine.default("jinja").describe('The files are templates of this kind, unless this is "".'),
});

/** Reads the text of each source that an editing state names, and renders it if it is a template. */
export async function sourceTexts(
  given: z.output<typeof sourceTextArguments> & { name: string },
  host: Prober,
): Promise<string[]> {
  const several = (given.sources?.candidates ?? []).map((candidate, index) => {
    const hash = given.source_hashes[index] ?? null;
    return { candidates: [{ hash: isTruthy(hash) ? str(hash) : undefined, ...candidate }], isList: false };
  });
  const one = given.source?.candidates.length ? [given.source] : [];
  if (one.length > 0 && several.length > 0) fail("source and sources are mutually exclusive");

  const texts: string[] = [];
  for (const written of [...one, ...several]) {
    const { context, environment } = await host.turn();
    const reader = { context, environment, host };
    const source = await findSource(written, reader);
    const hash = await expectedHash(
      source,
      { ...given, skip_verify: !(source.hash ?? given.source_hash), verify_ssl: true },
      reader,
    );
    if (source.kind === "tree" && given.template) {
      texts.push(await renderSource(source, variablesOf(given), reader, given.template));
    } else {
      const raw = await verifiedText(source, hash, reader);
      texts.push(
        given.template
          ? await renderSourceText(raw, `The source of ${given.name}`, variablesOf(given), reader, given.template)
          : raw,
      );
    }
  }
  return texts;
}
