/** The functions that apply states which are given to them, and are in no file of the tree. */
import { compileDocument } from "../../language/sls/high.ts";
import { compileLow } from "../../language/sls/low.ts";
import { renderTextDocument } from "../../language/sls/render.ts";
import type { LoadedYaml } from "../../language/sls/yaml/load.ts";
import { deepCopy } from "../../language/values/copy.ts";
import { type CallContext, Dict, dict, proberOf, text, WithRetcode } from "../api.ts";
import { findSource, readSource } from "../shared/file/source.ts";
import { APPLIES, define, run, type Settings } from "./functions.ts";

const TRAITS = { ...APPLIES, secretArgs: true } as const;
const FROM_TEXT = "<template-str>";

async function applyDocument(
  document: LoadedYaml,
  origin: string,
  args: Settings,
  context: CallContext,
): Promise<WithRetcode> {
  return run(compileLow(await compileDocument(await context.renderInputs(), document, origin), args), args, context);
}

const rendered = async (source: string, origin: string, context: CallContext): Promise<LoadedYaml> =>
  renderTextDocument(await context.renderInputs(), source, { origin });

export const inlineFunctions = [
  define(TRAITS, "state.high", "Applies states that are given as data.", { data: dict }, (args, context) =>
    applyDocument({ value: deepCopy(args.data), positionOf: () => undefined }, "<data>", args, context),
  ),
  define(TRAITS, "state.template_str", "Applies the text of an SLS file.", { tem: text }, async (args, context) => {
    const document = await rendered(args.tem, FROM_TEXT, context);
    const { value } = document;
    const errors = ["include", "exclude", "extends"]
      .filter((key) => value instanceof Dict && value.has(key))
      .map((key) => `The '${key}' declaration found on '${FROM_TEXT}' is invalid when rendering single templates`);
    return errors.length > 0 ? new WithRetcode(errors, 1) : applyDocument(document, FROM_TEXT, args, context);
  }),
  define(
    APPLIES,
    "state.template",
    "Applies an SLS file that is on the host.",
    { tem: text },
    async (args, context) => {
      const url = `file://${args.tem.replace(/(\.sls)?$/, ".sls")}`;
      const reader = { context, environment: "base", host: proberOf(context) };
      const source = await readSource(await findSource({ candidates: [{ url }], isList: false }, reader), reader);
      return applyDocument(await rendered(source, args.tem, context), args.tem, args, context);
    },
  ),
];
