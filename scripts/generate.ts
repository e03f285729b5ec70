import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { generatedFiles } from "./generated-files.ts";
import { ROOT } from "./paths.ts";

for (const [path, text] of generatedFiles()) writeFileSync(join(ROOT, path), text);
