/** Large libraries that a state run seldom needs. Each is a file of its own, read when one of its exports is first used. */
const APART = ["chrono-node/en", "cron-parser", "csv-parse/sync", "entities", "luxon", "openpgp", "sucrase"];

const nameOf = (library) => library.replace("/", "-");

/** Stands in for them in a bundle. */
export const keepingApart = {
  name: "keeping-apart",
  setup(bundler) {
    bundler.onResolve({ filter: new RegExp(`^(${APART.join("|")})$`) }, ({ path, kind }) =>
      // A chunk is read late anyway, and one made of a stand-in would have no named exports.
      kind === "dynamic-import" && bundler.initialOptions.splitting ? undefined : { path, namespace: "apart" },
    );
    // We use none of ssh2's server and HTTP agents, which load Node's TLS and HTTP.
    bundler.onLoad({ filter: /ssh2.lib.(server|http-agents)\.js$/ }, () => ({ contents: "" }));
    bundler.onResolve({ filter: /./, namespace: "apart" }, ({ path }) => ({ path, external: true }));
    bundler.onLoad({ filter: /./, namespace: "apart" }, async ({ path }) => {
      const getterOf = (name) => `get "${name}"() { return require("./${nameOf(path)}.cjs")["${name}"]; }`;
      const getters = Object.keys(await import(path)).map(getterOf);
      return { contents: `module.exports = { ${getters.join(",")} };` };
    });
  },
};

/** The options that write them beside such a bundle. */
export function apartLibraries(outdir) {
  return {
    entryPoints: APART.map((library) => ({ in: library, out: nameOf(library) })),
    outdir,
    outExtension: { ".js": ".cjs" },
    format: "cjs",
    define: { "import.meta.url": "__filename" },
  };
}
