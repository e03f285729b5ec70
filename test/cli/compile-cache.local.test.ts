import { isAscii } from "node:buffer";
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, statSync, symlinkSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { BUILT_COMMAND, ROOT } from "../../scripts/paths.ts";
import { projectFolder } from "../support/folder.ts";

test("the command keeps its bytecode after a success, uses it, and replaces it if it is cut short", () => {
  const { path } = projectFolder({ "states/top.sls": "" });
  cpSync(dirname(BUILT_COMMAND), join(path, "cli"), { recursive: true, filter: (file) => !file.includes(".cache") });
  symlinkSync(join(ROOT, "node_modules"), join(path, "node_modules"));
  const call = (name) =>
    execFileSync(process.execPath, ["cli/seaspray.js", "call", name, "--out=txt"], {
      cwd: path,
      encoding: "utf8",
      stdio: "pipe",
    });
  const caches = () => globSync("cli/*.cache*", { cwd: path, absolute: true });

  expect(() => call("no.such")).toThrow("Command failed");
  expect(caches()).toEqual([]);
  expect(call("test.true")).toBe("local: True\n");
  const [cache] = caches();
  const written = statSync(cache).mtimeMs;
  expect([call("test.true"), statSync(cache).mtimeMs]).toEqual(["local: True\n", written]);

  truncateSync(cache, 1000);
  expect(call("test.true")).toBe("local: True\n");
  expect([caches(), readFileSync(cache).length > 1000]).toEqual([[cache], true]);
});

test("the command's bundle is all ASCII, which is quicker to load", () => {
  const bundles = globSync("main-*.js", { cwd: dirname(BUILT_COMMAND), absolute: true });
  expect(bundles.map((path) => isAscii(readFileSync(path)))).toEqual([true]);
});
