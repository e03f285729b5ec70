import { basename, join } from "node:path";

/**
 * Bundles the command as one CommonJS file, because Node 20 can keep the bytecode of nothing else, and writes the small
 * file that starts it. `cli/compile-cache.ts` says what the bytecode saves.
 */
export async function bundleCommand(root, bundle) {
  const commonJs = (options) => bundle({ outdir: "dist/cli", format: "cjs", ...options });
  const main = await commonJs({
    entryPoints: ["functions/cli/main.ts"],
    entryNames: "[name]-[hash]",
    // Each `import()` becomes a `require()` at the same place, so its module is still set up only when it is needed.
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "__fileUrl" },
    // Wrapping the text at each start would copy its five megabytes.
    banner: { js: '(function (module, require, __dirname, __filename, __fileUrl) { "use strict";' },
    footer: { js: "})" },
  });
  // esbuild escapes all but ASCII, except in a pattern, and chrono has a dash in one. With that single character, V8 would
  // decode the whole file into two bytes a character at each start.
  const outputFiles = main.outputFiles.map(({ path, text }) => ({ path, text: text.replaceAll("\u2013", "\\u2013") }));
  const define = { MAIN_BUNDLE: JSON.stringify(basename(main.outputFiles[0].path)) };
  const manifest = { outputFiles: [{ path: join(root, "dist/cli/package.json"), text: '{ "type": "commonjs" }\n' }] };
  return [{ ...main, outputFiles }, await commonJs({ entryPoints: ["functions/cli/seaspray.ts"], define }), manifest];
}
