// Installs and builds whatever is missing or stale. Plain JavaScript, since it runs before anything is installed.
import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));

/** Installs the dependencies of the package in `folder`, unless they are as its lock file has them. */
export function install(folder, what) {
  const changedAt = (path) => statSync(join(folder, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  // npm writes its own record a moment before the lock file.
  if (changedAt("node_modules/.package-lock.json") + 5000 >= changedAt("package-lock.json")) return;
  console.error(`Installing ${what}...`);
  const flags = ["--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  execFileSync("npm", ["ci", ...flags], { cwd: folder, stdio: ["ignore", process.stderr, process.stderr] });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  install(root, "dependencies");
  const { build } = await import("./build.js");
  await build(root);
}
