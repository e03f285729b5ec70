import type { Diagnostic } from "../errors/diagnostic.ts";
import type { Config } from "./config.ts";
import { readProfiles } from "./profile.ts";
import type { RevisionSource } from "./revision-store.ts";
import { type ScannedFile, scanRoots } from "./scan-roots.ts";

const PYTHON_EXTENSION = /^_(modules|states|grains|renderers|returners|utils|pillar|matchers|serializers)\/.*\.py$/;

/** Looks at a project's folders, and says what a revision of them would hold. */
export function snapshot(config: Config): { source: RevisionSource; warnings: Diagnostic[] } {
  const states = scanRoots(config.fileRoots, process.cwd());
  const pillar = scanRoots(config.pillarRoots, process.cwd());
  return {
    source: {
      states: { environments: [...config.fileRoots.keys()], files: states.files },
      pillar: { environments: [...config.pillarRoots.keys()], files: pillar.files },
      options: config.options,
      settings: config.settings,
      profiles: readProfiles(config.folder, config.project),
    },
    warnings: [...states.warnings, ...pillar.warnings, ...states.files.filter(isPythonExtension).map(pythonIsNotRun)],
  };
}

function isPythonExtension({ path }: ScannedFile): boolean {
  return PYTHON_EXTENSION.test(path);
}

function pythonIsNotRun({ origin }: ScannedFile): Diagnostic {
  return {
    code: "python-extension",
    at: { file: origin },
    cause: "This extends Salt in Python, which Seaspray does not run.",
  };
}
