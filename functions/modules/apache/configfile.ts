import { changing, defineState, Dict, dict, listOf, pathFact, reasonOf, text, unchanged, z } from "../api.ts";
import { readFile } from "../shared/file/content-facts.ts";
import { rewrite } from "../shared/file/edit.ts";
import { configText } from "./directives.ts";

export const configfile = defineState("apache.configfile", {
  summary: "Writes an Apache configuration file from a list of directives and sections.",
  args: z.object({
    name: text.describe("The file."),
    config: listOf(dict).describe('The directives. A section has its argument under the key "this".'),
  }),
  runsNoCommand: true,
  secretChanges: true,
  async probe({ name: path }, host) {
    const [at, bytes] = await Promise.all([host.read(pathFact(path)), readFile(path, host)]);
    return { path, at, bytes };
  },
  plan({ config }, file) {
    const [old, wanted] = [file.bytes?.toString() ?? "", configText(config)];
    if (old.trim() === wanted.trim()) return unchanged("Configuration is up to date.");
    const changes = Dict.of({ old, new: wanted });
    return changing({
      action: rewrite(file, Buffer.from(`${wanted}\n`), { newMode: "0644" }),
      preview: { comment: "Configuration will update.", changes },
      success: { comment: "Successfully created configuration.", changes },
      failure: (reply) => ({ comment: `Failed to create apache configuration. ${reasonOf(reply)}` }),
    });
  },
});
