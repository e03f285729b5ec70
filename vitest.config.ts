import { readFileSync } from "node:fs";
import { globSync } from "tinyglobby";
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { type Part, partOf, PARTS } from "./scripts/test-parts.ts";

const FILES = globSync("test/**/*.test.ts", { cwd: import.meta.dirname });

const filesOf = (part: Part): string[] => FILES.filter((file) => partOf(file) === part);

/** The outcome of these tests can depend on the host's coreutils or its sudo. */
const ON_BOTH_SYSTEMS = filesOf("hosts").filter((file) =>
  readFileSync(new URL(file, import.meta.url), "utf8").includes("describeOnHosts("),
);

const project = (name: string, part: Part, include: string[], system = "debian12"): TestProjectInlineConfiguration => ({
  extends: true,
  test: { name, include, env: { SEASPRAY_TEST_PART: part, SEASPRAY_TEST_SYSTEM: system } },
});

const PROJECTS: Record<Part, TestProjectInlineConfiguration[]> = {
  pure: [project("pure", "pure", filesOf("pure"))],
  local: [project("local", "local", filesOf("local"))],
  hosts: [project("debian12", "hosts", filesOf("hosts")), project("debian13", "hosts", ON_BOTH_SYSTEMS, "debian13")],
  cloud: [project("cloud", "cloud", filesOf("cloud"))],
  vm: [project("vm", "vm", filesOf("vm"))],
};

/** `scripts/test.ts` sets the variable, since it starts the pure and local parts before the others are prepared. */
const chosen = PARTS.filter((part) => process.env["SEASPRAY_TEST_PARTS"]?.split(",").includes(part) ?? true);

/** The later parts have the longest files, and one of those would leave a core idle if it started last. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => PARTS.indexOf(partOf(moduleId));
    return (await super.sort(files)).toSorted((one, other) => rank(other) - rank(one));
  }
}

export default defineConfig({
  test: {
    projects: chosen.flatMap((part) => PROJECTS[part]),
    env: { METADATA_SERVER_DETECTION: "none" },
    sequence: { sequencer: LongestFirst },
    reporters: ["default", "./scripts/test-times.ts", ...(process.env["GITHUB_ACTIONS"] ? ["github-actions"] : [])],
    // Generous, because a timeout here only catches hangs. Speed is measured in benchmarks.
    testTimeout: 120_000,
    hookTimeout: 300_000,
    // One more than CI has cores, because a file spends about a fifth of its time waiting for a timer or a server.
    maxWorkers: 3,
  },
});
