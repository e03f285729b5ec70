import { basename, parse } from "node:path/posix";
import {
  type Action,
  actNow,
  ACTS,
  amended,
  anyValue,
  applyNow,
  askHost,
  changing,
  defineFunction,
  defineState,
  Dict,
  fail,
  linesOf,
  type Plan,
  type Prober,
  READS,
  reasonOf,
  refusal,
  sh,
  str,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { digestFact } from "../shared/file/facts.ts";
import { findSource } from "../shared/file/source.ts";
import { defineQuery, planCommand } from "../shared/one-command.ts";
import { switchOf } from "./booleans.ts";
import { SLOW } from "./facts.ts";

const moduleName = text.pipe(z.string().regex(/^\w[\w.-]*$/, "must be the name of a module")).describe("The module.");
const moduleFile = text.describe("A .pp or .cil file: a path on the host, or salt://.");

/** The priority at which semodule installs and removes. The distribution's modules have a lower one. */
const PRIORITY = "400";

interface Module {
  isEnabled: boolean;
  isLocal: boolean;
}

const modulesFact = defineQuery({
  ...SLOW,
  describe: () => "list the modules of SELinux",
  ask: (_all: null) => sh`semodule --list-modules=full`,
  parse(output) {
    const modules = new Map<string, Module>();
    for (const [priority = "", name = "", , state] of linesOf(output).map((line) => line.trim().split(/\s+/))) {
      if (!/^\d+$/.test(priority)) continue;
      const known = modules.get(name);
      modules.set(name, {
        isEnabled: known?.isEnabled !== false && state !== "disabled",
        isLocal: Boolean(known?.isLocal) || priority === PRIORITY,
      });
    }
    return modules;
  },
});

/** The SHA-256 of the file that a module was installed from. semodule can give that back only as a file. */
const installedDigestFact = defineQuery({
  ...SLOW,
  describe: (name: string) => `read the module ${name}`,
  ask: (name) => sh`folder=$(mktemp -d) || exit; trap 'rm -rf "$folder"' EXIT
    cd "$folder" && semodule -X ${PRIORITY} --hll -E ${name} >&2 && cat ./* | sha256sum`,
  parse: (output) => output.split(" ")[0],
});

/** Gives the action that installs a file, unless the module already came from the same bytes. */
async function installation(name: string, url: string, host: Prober): Promise<Action | undefined> {
  if (!/^(salt:\/\/|\/)/.test(url)) fail(`The module's file must be salt:// or an absolute path, and not ${url}.`);
  const source = await findSource({ candidates: [{ url }], isList: false }, { ...(await host.turn()), host });
  const digest = source.kind === "tree" ? source.file.sha256 : await host.read(digestFact(url));
  const isLocal = (await host.read(modulesFact(null))).get(name)?.isLocal;
  if (isLocal && (await host.read(installedDigestFact(name))) === digest) return undefined;
  if (source.kind !== "tree") return { run: sh`semodule -i ${url}` };
  // The file keeps its name, from which semodule takes the language, and for CIL the module's name.
  const copy = sh`"$folder"/${basename(source.path)}`;
  return {
    run: sh`folder=$(mktemp -d) || exit; cat >${copy} && semodule -i ${copy}; code=$?; rm -rf "$folder"; exit $code`,
    stdin: { size: source.file.size, chunks: source.file.stream() },
  };
}

const change = (name: string, what: string): Dict => new Dict([[name, what]]);

function planInstallation(name: string, action: Action): Plan {
  return changing({
    action,
    preview: { comment: `Module ${name} is set to be installed` },
    success: { comment: `Module ${name} has been installed`, changes: change(name, "installed") },
    failure: (reply) => ({ comment: `Failed to install module ${name}: ${reasonOf(reply)}` }),
  });
}

function planRemoval(name: string, found: Module | undefined): Plan {
  if (!found) return unchanged(`Module ${name} is already absent`);
  return planCommand(sh`semodule -r ${name}`, {
    preview: `Module ${name} is set to be removed`,
    done: `Module ${name} has been removed`,
    failed: `Failed to remove module ${name}`,
    changes: change(name, "removed"),
  });
}

function planToggle(name: string, state: string, found: Module | undefined): Plan {
  if (!found) return refusal(`Module ${name} is not available`);
  const isWanted = state === "Enabled";
  if (found.isEnabled === isWanted) return unchanged(`Module ${name} is in the desired state`);
  return planCommand(sh`semodule ${isWanted ? "-e" : "-d"} ${name}`, {
    preview: `Module ${name} is set to be toggled to ${state}`,
    done: `Module ${name} has been set to ${state}`,
    failed: `Failed to set the Module ${name} to ${state}`,
    changes: change(name, state.toLowerCase()),
  });
}

const moduleState = anyValue
  .transform((given) => ({ enabled: "on", disabled: "off" })[str(given).toLowerCase()] ?? switchOf(given))
  .pipe(z.enum(["on", "off"], "must be Enabled or Disabled"))
  .transform((state): string => (state === "on" ? "Enabled" : "Disabled"))
  .describe("Enabled or Disabled.");

export const selinuxModule = defineState("selinux.module", {
  summary: "Enables or disables a module of the policy, and may install or remove it.",
  args: z.object({
    name: moduleName,
    module_state: moduleState.default("Enabled"),
    version: z
      .literal("any", "can only be any, because SELinux no longer keeps versions")
      .default("any")
      .describe("Only any."),
    install: truthy.default(false).describe("Install it from source."),
    source: moduleFile.nullish(),
    remove: truthy.default(false).describe("Remove it."),
  }),
  async probe({ name, install, source, remove }, host) {
    if (install && remove) fail("Cannot install and remove at the same time");
    const action = install ? await installation(name, source ?? fail('"install" needs a "source".'), host) : undefined;
    return { action, found: (await host.read(modulesFact(null))).get(name) };
  },
  plan({ name, module_state: state, remove }, { action, found }) {
    if (remove) return planRemoval(name, found);
    if (!action) return planToggle(name, state, found);
    const plan = planInstallation(name, action);
    return {
      ...plan,
      async next(replies, host) {
        const installed = await plan.conclude(replies, host);
        const toggle = planToggle(name, state, (await host.read(modulesFact(null))).get(name));
        return amended(toggle, (report) => (report.result ? installed : { ...report, changes: installed.changes }));
      },
    };
  },
});

export const moduleInstall = defineState("selinux.module_install", {
  summary: "Installs a module of the policy from a file.",
  args: z.object({ name: moduleFile }),
  probe: ({ name }, host) => installation(parse(name).name, name, host),
  plan: ({ name }, action) =>
    action ? planInstallation(name, action) : unchanged(`Module ${name} is already installed`),
});

export const moduleRemove = defineState("selinux.module_remove", {
  summary: "Removes a module of the policy.",
  args: z.object({ name: moduleName }),
  probe: async ({ name }, host) => (await host.read(modulesFact(null))).get(name),
  plan: ({ name }, found) => planRemoval(name, found),
});

const describe = ({ isEnabled }: Module): Dict => Dict.of({ Enabled: isEnabled, Version: null });

export const moduleFunctions = [
  defineFunction("selinux.list_semod", {
    ...READS,
    summary: "Whether each module is enabled.",
    args: z.object({}),
    run: async (_args, context) =>
      new Dict(Array.from(await askHost(context, modulesFact(null)), ([name, found]) => [name, describe(found)])),
  }),
  defineFunction("selinux.getsemod", {
    ...READS,
    summary: "Whether a module is enabled. It is empty if there is no such module.",
    args: z.object({ module: moduleName }),
    async run({ module }, context) {
      const found = (await askHost(context, modulesFact(null))).get(module);
      return found ? describe(found) : new Dict();
    },
  }),
  defineFunction("selinux.setsemod", {
    ...ACTS,
    summary: "Enables or disables a module.",
    args: z.object({ module: moduleName, state: moduleState }),
    async run({ module, state }, context) {
      await actNow(context, async (host) =>
        planToggle(module, state, (await host.read(modulesFact(null))).get(module)),
      );
      return true;
    },
  }),
  defineFunction("selinux.install_semod", {
    ...ACTS,
    summary: "Installs a module from a file.",
    args: z.object({ module_path: moduleFile }),
    async run({ module_path }, context) {
      await applyNow(moduleInstall, { name: module_path }, context);
      return true;
    },
  }),
  defineFunction("selinux.remove_semod", {
    ...ACTS,
    summary: "Removes a module. Gives False if there was none.",
    args: z.object({ module: moduleName }),
    run: async ({ module }, context) => (await applyNow(moduleRemove, { name: module }, context)).size > 0,
  }),
];
