import { basename, join } from "node:path";

/** Large libraries that a state run seldom needs. Each is a file of its own, read when one of its exports is first used. */
const APART = ["chrono-node/en", "cron-parser", "csv-parse/sync", "entities", "luxon", "openpgp", "sucrase"];

const fileOf = (library) => library.replace("/", "-");

const keepingApart = {
  name: "keeping-apart",
  setup(bundler) {
    bundler.onResolve({ filter: new RegExp(`^(${APART.join("|")})$`) }, ({ path }) => ({ path, namespace: "apart" }));
    bundler.onResolve({ filter: /./, namespace: "apart" }, ({ path }) => ({ path, external: true }));
    bundler.onLoad({ filter: /./, namespace: "apart" }, async ({ path }) => {
      const getterOf = (name) => `get "${name}"() { return require("./${fileOf(path)}.js")["${name}"]; }`;
      return {
        contents: `module.exports = { ${Object.keys(await import(path))
          .map(getterOf)
          .join(",")} };`,
      };
    });
  },
};

/** The command is one CommonJS file, because V8 can keep the bytecode of that, and a small one that starts it. */
export async function bundleCommand(root, bundle) {
  const commonJs = (options) => bundle({ outdir: "dist/cli", format: "cjs", ...options });
  const [main, libraries] = await Promise.all([
    commonJs({
      entryPoints: ["functions/cli/main.ts"],
      entryNames: "[name]-[hash]",
      plugins: [keepingApart],
      // What is imported late is still run late.
      supported: { "dynamic-import": false },
      define: { "import.meta.url": "__fileUrl" },
      // What compile-cache.ts expects.
      banner: { js: '(function (module, require, __dirname, __fileUrl) { "use strict";' },
      footer: { js: "})" },
    }),
    commonJs({
      entryPoints: APART.map((library) => ({ in: library, out: fileOf(library) })),
      define: { "import.meta.url": "__filename" },
    }),
  ]);
  const define = { MAIN_BUNDLE: JSON.stringify(basename(main.outputFiles[0].path)) };
  const manifest = { outputFiles: [{ path: join(root, "dist/cli/package.json"), text: '{ "type": "commonjs" }\n' }] };
  return [main, libraries, await commonJs({ entryPoints: ["functions/cli/seaspray.ts"], define }), manifest];
}
