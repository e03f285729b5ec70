import { execFile, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";
import { BUILT_COMMAND } from "../../scripts/paths.ts";

const folders = [];
afterAll(() => {
  for (const path of folders) rmSync(path, { recursive: true, force: true });
});

/** A project in a temporary folder, with the built command to run in it, away from the developer's own keys and Saltfile. */
export function projectFolder(files = {}, extraEnv = {}) {
  const path = mkdtempSync(join(tmpdir(), "seaspray-test-"));
  folders.push(path);
  const env = {
    ...process.env,
    HOME: join(path, "home"),
    SSH_AUTH_SOCK: undefined,
    // Reading these certificates takes twice as long as the rest of Node's start.
    NODE_EXTRA_CA_CERTS: undefined,
    SALT_SALTFILE: undefined,
    SEASPRAY_STATE_DIR: join(path, "home/state"),
    ...extraEnv,
  };
  const folder = {
    path,
    write(more) {
      for (const [name, content] of Object.entries(more)) {
        mkdirSync(dirname(join(path, name)), { recursive: true });
        writeFileSync(join(path, name), content);
      }
    },
    seaspray: (...words) =>
      new Promise((resolve) => {
        const options = { cwd: path, env, timeout: 280_000, maxBuffer: 2 ** 28 };
        execFile(process.execPath, [BUILT_COMMAND, ...words], options, (error, stdout, stderr) =>
          resolve({ code: error ? error.code : 0, stdout, stderr }),
        );
      }),
    /** What a command that must succeed returns, from its JSON. */
    async json(...words) {
      const { code, stdout, stderr } = await folder.seaspray(...words, "--out=json");
      if (code !== 0) throw new Error(`seaspray ${words.join(" ")} exited with ${code}:\n${stdout}${stderr}`);
      return JSON.parse(stdout);
    },
    start: (...words) => spawn(process.execPath, [BUILT_COMMAND, ...words], { cwd: path, env }),
  };
  folder.write(files);
  return folder;
}

/** For `vi.waitFor` and `expect.poll`. Long, because it only catches hangs. */
export const PATIENTLY = { timeout: 100_000, interval: 100 };
