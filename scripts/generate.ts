import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { moduleIndex } from "./module-index.ts";
import { ROOT } from "./paths.ts";

const write = ([path, text]: [string, string]): void => writeFileSync(join(ROOT, path), text);

// First, because the module reference is read through it.
write(await moduleIndex());
const { generatedFiles } = await import("./generated-files.ts");
for (const file of await generatedFiles()) write(file);
