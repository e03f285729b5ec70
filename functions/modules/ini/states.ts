import { defineState, Dict, dict, fail, named, type Plan, refusal, reporting, str, text, truthy, z } from "../api.ts";
import { type Editable, editedName, planEdit, probeEditable } from "../shared/file/edit.ts";
import { fileLines } from "../shared/file/lines.ts";
import { IniDocument, type Named, type Occurrence } from "./document.ts";
import { indentsIn } from "./indents.ts";
import { hasValue, overriding, replaceable } from "./occurrences.ts";

export const args = z.object({
  name: editedName,
  separator: text
    .pipe(z.string().regex(/^.+$/, "must be some text on one line"))
    .default("=")
    .describe("What stands between an option and its value."),
});

const place = (key: string, section: string): string => (section ? `${key} in section ${section}` : key);

export const documentOf = (path: string, bytes: Buffer | undefined, separator: string, asked: Named): IniDocument =>
  new IniDocument(fileLines(path, bytes), separator, asked, indentsIn(path));

/** Tells of the lines that stay although they might belong to a value that goes. Fails where that is as likely as not. */
function doubtsAbout(going: readonly Occurrence[], key: string, section: string): string[] {
  return going.flatMap(({ doubtful }) => {
    if (!doubtful) return [];
    const doubt = `Line ${doubtful.lineNumber} may be an option, or more of the value of ${place(key, section)}.`;
    if (!doubtful.isWrittenUnlike) return [`${doubt} It is kept as an option.`];
    return fail(`${doubt} Take away its indent, or edit the value with file.replace.`);
  });
}

function refuseRepeated(all: readonly Occurrence[], key: string, section: string): never {
  const lines = all.map(({ lineNumber }) => lineNumber).join(", ");
  return fail(
    `The key ${place(key, section)} has different values on lines ${lines}, so setting it could lose one. Change or add one with file.line, or remove them all with ini.options_absent.`,
  );
}

export function planDocument(
  found: Editable,
  document: IniDocument,
  changes: Dict,
  notes: string[],
  warnings: string[],
): Plan {
  const told = warnings.length > 0 ? { warnings } : {};
  const preview = { comment: notes.map((note) => `${note}.\n`).join(""), ...told };
  if (changes.size === 0)
    return named(
      found.path,
      reporting({ result: true, comment: "No anomaly detected", ...told }, { result: true, ...preview }),
    );
  return named(
    found.path,
    planEdit(found, document.bytes, preview, { comment: "Changes take effect", changes, ...told }),
  );
}

/** The changes of the options above the first section are not nested. */
function addChanges(changes: Dict, section: string, own: Dict): void {
  if (section === "") for (const [key, change] of own) changes.set(key, change);
  else if (own.size > 0) changes.set(section, own);
}

export const present = defineState("ini.options_present", {
  secretChanges: true,
  runsNoCommand: true,
  summary: "Sets options in an INI file.",
  args: args.extend({
    sections: dict.optional().describe("Sections with their options, and options that belong to no section."),
    strict: truthy.default(false).describe("Remove the other options of those sections."),
  }),
  probe: probeEditable,
  plan({ sections = new Dict(), separator, strict }, found) {
    const [changes, notes, warnings] = [new Dict(), [] as string[], [] as string[]];
    const loose = new Dict([...sections].filter(([, body]) => !(body instanceof Dict)));
    const headed = [...sections].flatMap(([name, body]) => (body instanceof Dict ? [[str(name), body] as const] : []));
    const asked = new Map(
      (sections.size > 0 ? [["", loose] as const, ...headed] : []).map(([section, body]) => [
        section.trim(),
        new Map(Array.from(body, ([key, value]) => [str(key).trim(), str(value)])),
      ]),
    );
    const read = (bytes?: Buffer): IniDocument => documentOf(found.path, bytes, separator, asked);
    const document = read(found.bytes);
    for (const [section, wanted] of asked) {
      const [old, own] = [document.optionsOf(section), new Dict()];
      for (const [key, before] of strict ? old : []) {
        if (wanted.has(key)) continue;
        document.remove(section, key);
        notes.push(`${section ? "Deleted" : "Removed"} key ${place(key, section)}`);
        own.set(key, Dict.of({ before, after: null }));
      }
      for (const [key, after] of wanted) {
        const all = document.occurrencesOf(section, key);
        const isSet = hasValue(all, after);
        notes.push(`${isSet ? "Unchanged" : "Changed"} key ${place(key, section)}`);
        const later = isSet && overriding(key, all, after);
        if (later)
          fail(
            `The key ${place(key, section)} has another value on line ${later.lineNumber}, which most programs would use. Remove that line, or if the key is a list, manage it with file.line.`,
          );
        if (isSet) continue;
        const replaced = replaceable(all) ?? refuseRepeated(all, key, section);
        warnings.push(...doubtsAbout(replaced, key, section));
        document.set(section, key, after, replaced);
        own.set(key, Dict.of({ before: old.get(key) ?? null, after }));
      }
      const isNewSection = section !== "" && own.size > 0 && old.size === 0;
      addChanges(changes, section, isNewSection ? Dict.of({ before: null, after: new Dict(wanted) }) : own);
    }
    const written = changes.size > 0 ? read(document.bytes) : document;
    for (const [section, wanted] of asked) {
      const [key] = [...wanted].find(([name, value]) => !hasValue(written.occurrencesOf(section, name), value)) ?? [];
      if (key !== undefined)
        return named(
          found.path,
          refusal(`The key ${place(key, section)} would not read back from an INI file as it was given.`),
        );
    }
    return planDocument(found, document, changes, notes, warnings);
  },
});

export const absent = defineState("ini.options_absent", {
  secretChanges: true,
  runsNoCommand: true,
  summary: "Removes options from an INI file.",
  args: args.extend({
    sections: dict
      .optional()
      .describe("Sections, each with a list of its options. Any other key is an option in no section."),
  }),
  probe: probeEditable,
  plan({ sections = new Dict(), separator }, found) {
    const [changes, notes, warnings] = [new Dict(), [] as string[], [] as string[]];
    const asked = new Map<string, Map<string, undefined>>();
    for (const [name, body] of sections) {
      const keys = body instanceof Dict ? body.keys() : body;
      const [section, doomed] = Array.isArray(keys) ? [str(name), keys.map(str)] : ["", [str(name)]];
      asked.set(section, new Map([...(asked.get(section) ?? []), ...doomed.map((key) => [key, undefined] as const)]));
    }
    const document = documentOf(found.path, found.bytes, separator, asked);
    for (const [section, doomed] of asked) {
      const [old, own] = [document.optionsOf(section), new Dict()];
      for (const key of doomed.keys()) {
        const value = old.get(key);
        notes.push(
          value === undefined ? `Key ${place(key, section)} does not exist` : `Deleted key ${place(key, section)}`,
        );
        if (value !== undefined) own.set(key, value);
        warnings.push(...doubtsAbout(document.occurrencesOf(section, key), key, section));
        document.remove(section, key);
      }
      addChanges(changes, section, own);
    }
    return planDocument(found, document, changes, notes, warnings);
  },
});
