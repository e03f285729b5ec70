/** VMs as steps: the states `cloud.profile`, `cloud.present` and `cloud.absent`, and the `cloud.*` runners that act. */

import { uniq } from "es-toolkit";
import { z } from "zod";
import { dict, oneOrMany, text, truthy } from "../../../engine/arguments.ts";
import type { Report } from "../../../engine/plan.ts";
import { DiagnosticError } from "../../../errors/diagnostic.ts";
import { renderRoster } from "../../../language/sls/render.ts";
import { parseSaltUrl, readText, requireFile } from "../../../language/sls/tree.ts";
import { str } from "../../../language/values/repr.ts";
import { Dict } from "../../../language/values/value.ts";
import { vmsOfMap } from "../../../project/profiles/map.ts";
import { PROVIDER_PREFIX } from "../../../project/profiles/profile.ts";
import type { ProjectRevision } from "../../../project/revision/revision-store.ts";
import type { Order } from "../../provision/orders.ts";
import { defineStep, type Task } from "../task.ts";
import { returned, taskMaker, type TaskMaker } from "./runner-call.ts";
import { type VmResult, vmTask, type VmWish } from "./vm-requests.ts";

const name = text.describe("The VM's name, which is also its host ID.");
const pillar = dict.optional().describe("The VM's own pillar, whose keys the profile must allow.");
const names = oneOrMany(text).transform((lists) =>
  uniq(lists.flatMap((list) => list.split(",").map((one) => one.trim()))),
);

const asProfile = (provider: string): string => PROVIDER_PREFIX + provider.replace(/:gce$/, "");

function creating(list: readonly string[], profile: string, overrides: Dict, given?: Dict): VmWish {
  return { action: "create", orders: () => list.map((one) => ({ name: one, profile, overrides })), pillar: given };
}

function changing(action: VmWish["action"], list: readonly string[]): VmWish {
  return { action, orders: () => list.map((one) => ({ name: one, profile: "" })) };
}

/** Makes the task of a state about one VM. `how` completes the comments of a create. */
function stateTask(wish: VmWish, isDryRun: boolean, how = ""): { tasks: Task[] } {
  const [verb, done, already] =
    wish.action === "create" ? ["create", "Created", "present"] : ["destroy", "Destroyed", "absent"];
  const judge = (results: VmResult[]): Report => {
    const [{ name: vm, verdict, details }] = results as [VmResult];
    if (verdict === "unchanged") return { result: true, comment: `Already ${already} instance ${vm}` };
    if (verdict === "due") return { result: null, comment: `Instance ${vm} needs to be ${done.toLowerCase()}` };
    if (verdict === "done")
      return { result: true, comment: `${done} instance ${vm}${how}`, changes: new Dict([[vm, details]]) };
    const why = str(details.get("Error") ?? details.get("status")!);
    return { result: false, comment: `Failed to ${verb} instance ${vm}${how}: ${why}` };
  };
  return { tasks: [vmTask({ ...wish, isDryRun }, judge)] };
}

export const cloudSteps = [
  defineStep("cloud.profile", {
    summary: "Creates a VM from a profile, unless it is there. Other arguments replace the profile's keys.",
    args: z.object({ name, profile: text, pillar }),
    unsupported: ["opts"],
    takesAnything: true,
    work: (args, { isDryRun, extras }) =>
      stateTask(creating([args.name], args.profile, extras, args.pillar), isDryRun, ` using profile ${args.profile}`),
  }),
  defineStep("cloud.present", {
    summary: "Creates a VM from a provider, unless it is there. Other arguments are the keys of a profile.",
    args: z.object({ name, cloud_provider: text, pillar }),
    unsupported: ["opts"],
    takesAnything: true,
    work: ({ cloud_provider: provider, ...args }, { isDryRun, extras }) =>
      stateTask(
        creating([args.name], asProfile(provider), extras, args.pillar),
        isDryRun,
        ` using provider ${provider}`,
      ),
  }),
  defineStep("cloud.absent", {
    summary: "Destroys a VM that Seaspray made.",
    args: z.object({ name }),
    work: (args, { isDryRun }) => stateTask(changing("destroy", [args.name]), isDryRun),
  }),
];

function runnerTask(wish: VmWish): Task {
  return vmTask(wish, (results) =>
    returned(
      new Dict(results.map((result) => [result.name, result.details])),
      results.every(({ verdict }) => verdict !== "failed"),
    ),
  );
}

const wrong = (cause: string, fix?: string): DiagnosticError =>
  new DiagnosticError({ code: "bad-arguments", cause, fix });

function required<Given>(given: Given | undefined, argument: string): Given {
  if (given === undefined) throw wrong(`"${argument}" is required.`);
  return given;
}

async function ordersOfMap(path: string, { states, options }: ProjectRevision): Promise<Order[]> {
  const url = parseSaltUrl(path, "base");
  if (!url)
    throw wrong(
      `The map ${path} is a file of the master, and there is none.`,
      "Name it by a salt:// URL, or give map_data.",
    );
  const file = requireFile(states, url.environment, url.path);
  return vmsOfMap(await renderRoster(await readText(file), file.origin, options), file.origin);
}

/** VMs that require nothing of one another are always made side by side. */
const parallel = truthy.optional();
/** Files often put `parallel` in here, which Salt accepts. */
const kwargs = dict
  .refine((given) => given.keys().every((key) => key === "parallel"), "may hold only parallel")
  .optional();

export const CLOUD_TASKS: Record<string, TaskMaker> = {
  "cloud.profile": taskMaker(
    {
      prof: text.optional(),
      instances: names.optional(),
      profile: text.optional(),
      names: names.optional(),
      vm_overrides: dict.optional(),
      pillar,
      parallel,
    },
    (args, more) => {
      const overrides = new Dict([...more, ...(args.vm_overrides ?? [])]);
      const list = required(args.instances ?? args.names, "instances");
      return runnerTask(creating(list, required(args.prof ?? args.profile, "prof"), overrides, args.pillar));
    },
    { takesMore: true },
  ),
  "cloud.create": taskMaker(
    { provider: text, instances: names, pillar, parallel },
    (args, more) => runnerTask(creating(args.instances, asProfile(args.provider), more, args.pillar)),
    { takesMore: true },
  ),
  "cloud.map_run": taskMaker(
    { path: text.optional(), map_data: dict.optional(), parallel, kwargs },
    ({ path, map_data: data }) => {
      if (data && path !== undefined) throw wrong('Give either "path" or "map_data".');
      const orders: VmWish["orders"] = (revision) =>
        data
          ? vmsOfMap({ value: data, positionOf: () => undefined }, "map_data")
          : ordersOfMap(required(path, "path"), revision);
      return runnerTask({ action: "create", orders });
    },
  ),
  "cloud.destroy": taskMaker({ instances: names }, ({ instances }) => runnerTask(changing("destroy", instances))),
  "cloud.action": taskMaker(
    {
      func: z.enum(["start", "stop", "reboot"], "is not supported, unless it is start, stop or reboot"),
      instances: names.optional(),
      instance: names.optional(),
    },
    ({ func, instances, instance }) => runnerTask(changing(func, required(instances ?? instance, "instances"))),
  ),
};
