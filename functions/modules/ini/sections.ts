import { defineState, Dict, listOf, text, z } from "../api.ts";
import { probeEditable } from "../shared/file/edit.ts";
import { args, documentOf, planDocument } from "./states.ts";

const withSections = args.extend({
  sections: z
    .preprocess(
      (given) => (given instanceof Dict ? given.keys() : given),
      listOf(
        text.transform((name) => name.trim()).pipe(z.string().regex(/^[^\]\r\n]+$/, "must be the name of a section")),
      ),
    )
    .default([])
    .describe("The names of the sections."),
});

export const sectionsPresent = defineState("ini.sections_present", {
  runsNoCommand: true,
  summary: "Adds empty sections to an INI file, unless it has them.",
  args: withSections,
  probe: probeEditable,
  plan({ sections, separator }, found) {
    const [document, changes] = [documentOf(found.path, found.bytes, separator, new Map()), new Dict()];
    const notes = sections.map((section) => {
      if (document.sections.includes(section)) return `Section unchanged ${section}`;
      document.addSection(section);
      changes.set(section, Dict.of({ before: null, after: new Dict() }));
      return `Created new section ${section}`;
    });
    return planDocument(found, document, changes, notes, []);
  },
});

export const sectionsAbsent = defineState("ini.sections_absent", {
  secretChanges: true,
  runsNoCommand: true,
  summary: "Removes sections from an INI file, with their options.",
  args: withSections,
  probe: probeEditable,
  plan({ sections, separator }, found) {
    const [document, changes] = [documentOf(found.path, found.bytes, separator, new Map()), new Dict()];
    const notes = sections.map((section) => {
      if (!document.sections.includes(section)) return `Section ${section} does not exist`;
      changes.set(section, new Dict(document.optionsOf(section)));
      document.removeSection(section);
      return `Deleted section ${section}`;
    });
    return planDocument(found, document, changes, notes, []);
  },
});
