import { chmod, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import * as esbuild from "esbuild";
import { glob } from "tinyglobby";
import { bundleCommand } from "./build-command.js";
import { bundleDashboard } from "./build-dashboard.js";
import { zipFunctions } from "./build-functions.js";
import { noticesFor } from "./build-notices.js";

/**
 * These packages are loaded from `node_modules`. Google's clients read their own proto files, handlers must register
 * with the framework's one copy, SQLite is native, and openpgp is large and seldom needed.
 *
 * Every other library is bundled, which is what makes the command start quickly. package.json still lists each of those
 * as a dependency, at exactly the bundled version, so that a user's `npm audit` sees the code that runs.
 */
const INSTALLED = ["@google-cloud/*", "google-auth-library", "google-gax", "libsql", "openpgp"];

/** The functions need all of the installed packages but SQLite. */
const DEPLOYED = /^(@?google-|openpgp$)/;

/** ssh2 works without its native parts, and they gain nothing. */
const OPTIONAL = ["cpu-features", "*.node"];

/** CommonJS dependencies expect these, and an ES module has neither. */
const COMMONJS_GLOBALS = `import { createRequire as __createRequire } from "node:module";
const require = __createRequire(import.meta.url);
const __dirname = require("node:path").dirname(require("node:url").fileURLToPath(import.meta.url));`;

/** Writes the command to `dist/cli`, the deployable functions to `dist/functions` and the two exports to `dist/api` and `dist/client`. */
export async function build(root) {
  const manifest = JSON.parse(await readFile(join(root, "package.json"), "utf8"));
  const bundles = (
    await Promise.all([
      bundleCommand(root, (options) => bundle(root, options)),
      bundleModule(root, "functions/index.ts", "dist/functions"),
      bundleModule(root, "functions/client/client.ts", "dist/client"),
      // Its types name zod's, so the user's copy is the one to use.
      bundleModule(root, "functions/modules/api.ts", "dist/api", { external: ["zod"] }),
      bundleDashboard(root),
    ])
  ).flat();
  const files = new Map(bundles.flatMap(({ outputFiles }) => outputFiles.map(({ path, text }) => [path, text])));
  files.set(join(root, "dist/functions/package.json"), `${JSON.stringify(deployedManifest(manifest), null, 2)}\n`);
  const runner = join(root, "functions/modules/python/runner");
  for (const path of await glob("**/*.py", { cwd: runner })) {
    const source = await readFile(join(runner, path), "utf8");
    for (const bundle of ["cli", "functions"]) files.set(join(root, "dist", bundle, "runner", path), source);
  }
  const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile?.inputs ?? {}));
  files.set(join(root, "dist/LICENSES.txt"), await noticesFor(root, inputs));
  await replaceFolder(join(root, "dist"), files);
  await chmod(join(root, manifest.bin.seaspray), 0o755);
  await zipFunctions(root);
}

/** Touches only what differs, because a running `serve` or `emulate` may be about to load any of these files. */
async function replaceFolder(folder, files) {
  for (const [path, text] of files) {
    await mkdir(dirname(path), { recursive: true });
    if (text !== (await readFile(path, "utf8").catch(() => undefined))) await writeFile(path, text);
  }
  const present = await glob("**", { cwd: folder, absolute: true, ignore: ["types"] });
  for (const path of present) if (!files.has(path)) await rm(path);
}

function deployedManifest(manifest) {
  const dependencies = Object.entries(manifest.dependencies).filter(([name]) => DEPLOYED.test(name));
  return {
    name: "seaspray-functions",
    version: manifest.version,
    private: true,
    type: "module",
    main: "index.js",
    // Empty, so that deploying builds nothing more.
    scripts: { "gcp-build": "" },
    dependencies: Object.fromEntries(dependencies),
  };
}

function bundleModule(root, entry, outdir, options) {
  return bundle(root, {
    entryPoints: [entry],
    outdir,
    format: "esm",
    // So that a function loads only what it uses.
    splitting: true,
    banner: { js: COMMONJS_GLOBALS },
    ...options,
  });
}

function bundle(root, { external = [], ...options }) {
  return esbuild.build({
    absWorkingDir: root,
    bundle: true,
    write: false,
    metafile: true,
    // Less to parse at each start. Names are kept, for stack traces.
    minifyWhitespace: true,
    platform: "node",
    target: "node20",
    external: [...INSTALLED, ...OPTIONAL, ...external],
    logLevel: "error",
    ...options,
  });
}
