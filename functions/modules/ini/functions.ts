import {
  ACTS_WITHOUT_COMMANDS,
  applyNow,
  type CallContext,
  defineFunction,
  Dict,
  dict,
  proberOf,
  READS_CONTENTS,
  text,
  z,
} from "../api.ts";
import { probeEditable } from "../shared/file/edit.ts";
import type { IniDocument } from "./document.ts";
import { sectionsAbsent } from "./sections.ts";
import { absent, args, documentOf, present } from "./states.ts";

const EDITS = { ...ACTS_WITHOUT_COMMANDS, secretReturn: true, secretArgs: ["sections"] } as const;

const { name: fileName, separator } = args.shape;
const section = text.nullable().describe("The section, or None for the options above the first.");

async function read(given: { file_name: string; separator: string }, context: CallContext): Promise<IniDocument> {
  const { path, bytes } = await probeEditable({ name: given.file_name }, proberOf(context));
  return documentOf(path, bytes, given.separator, new Map());
}

export const iniFunctions = [
  defineFunction("ini.get_ini", {
    ...READS_CONTENTS,
    summary: "The sections and options of an INI file.",
    args: z.object({ file_name: fileName, separator }),
    async run(given, context) {
      const document = await read(given, context);
      const sections = document.sections.map((name) => [name, new Dict(document.optionsOf(name))] as const);
      return new Dict([...document.optionsOf(""), ...sections]);
    },
  }),
  defineFunction("ini.get_section", {
    ...READS_CONTENTS,
    summary: "The options of a section of an INI file.",
    args: z.object({ file_name: fileName, section, separator }),
    run: async (given, context) => new Dict((await read(given, context)).optionsOf(given.section ?? "")),
  }),
  defineFunction("ini.get_option", {
    ...READS_CONTENTS,
    summary: "The value of an option in an INI file, or None.",
    args: z.object({ file_name: fileName, section, option: text, separator }),
    run: async (given, context) =>
      (await read(given, context)).optionsOf(given.section ?? "").get(given.option) ?? null,
  }),
  defineFunction("ini.set_option", {
    ...EDITS,
    summary: "Sets options in an INI file, and gives the changes.",
    args: z.object({ file_name: fileName, sections: dict.optional(), separator }),
    run: ({ file_name: name, ...given }, context) => applyNow(present, { name, ...given, strict: false }, context),
  }),
  defineFunction("ini.remove_option", {
    ...EDITS,
    summary: "Removes an option from an INI file, and gives its value.",
    args: z.object({ file_name: fileName, section, option: text, separator }),
    async run({ file_name: name, section: heading, option, ...given }, context) {
      const sections = new Dict([heading ? [heading, [option]] : [option, null]]);
      const changes = await applyNow(absent, { name, sections, ...given }, context);
      const own = heading ? changes.get(heading) : changes;
      return (own instanceof Dict ? own.get(option) : null) ?? null;
    },
  }),
  defineFunction("ini.remove_section", {
    ...EDITS,
    summary: "Removes a section from an INI file, and gives its options.",
    args: z.object({ file_name: fileName, section: text, separator }),
    run: async ({ file_name: name, section: heading, ...given }, context) =>
      (await applyNow(sectionsAbsent, { name, sections: [heading], ...given }, context)).get(heading) ?? null,
  }),
];
