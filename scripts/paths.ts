import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

export const BUILT_COMMAND = join(ROOT, "dist/cli/seaspray.js");
