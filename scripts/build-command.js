import { isAscii } from "node:buffer";
import { basename, join } from "node:path";
import { keepingApart } from "./build-apart.js";

/** The command is one file, because V8 can keep the bytecode of that, and a small one that starts it. */
export async function bundleCommand(root, bundle) {
  const commonJs = (options) => bundle({ outdir: "dist/cli", format: "cjs", ...options });
  const main = await commonJs({
    entryPoints: ["functions/cli/main.ts"],
    entryNames: "[name]-[hash]",
    plugins: [keepingApart],
    // What is imported late is still run late.
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "__fileUrl" },
    // What compile-cache.ts expects.
    banner: { js: '(function (module, require, __dirname, __fileUrl) { "use strict";' },
    footer: { js: "})" },
  });
  if (!isAscii(main.outputFiles[0].contents))
    throw new Error(
      "The command's bundle must be ASCII. Escape the character in its regular expression or tagged template.",
    );
  const define = { MAIN_BUNDLE: JSON.stringify(basename(main.outputFiles[0].path)) };
  const manifest = { outputFiles: [{ path: join(root, "dist/cli/package.json"), text: '{ "type": "commonjs" }\n' }] };
  return [main, await commonJs({ entryPoints: ["functions/cli/seaspray.ts"], define }), manifest];
}
