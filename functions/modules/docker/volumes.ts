import { isEqual } from "es-toolkit";
import { loadJson } from "../../language/values/json.ts";
import {
  defineState,
  Dict,
  type Prober,
  refusal,
  refusedAtApply,
  reporting,
  text,
  truthy,
  unchanged,
  type Value,
  z,
} from "../api.ts";
import { Fault } from "../shared/programs.ts";
import { type Engine, pathOf, planOf, surveying } from "./engine.ts";
import { asMapping, form } from "./forms.ts";

const volumeSchema = z.object({ Driver: z.string(), Options: z.record(z.string(), z.string()).nullish() });

const probe = (
  { name }: { name: string },
  host: Prober,
): Promise<{ engine: Engine; volume?: z.output<typeof volumeSchema> } | Fault> =>
  surveying(host, async (engine) => ({ volume: await engine.read(pathOf("volumes", name), volumeSchema, host) }));

const volumeName = text.describe("The volume.");

export const volumePresent = defineState("docker_volume.present", {
  summary: "Makes a Docker volume.",
  args: z.object({
    name: volumeName,
    driver: text.nullish().describe("Its driver."),
    driver_opts: form((value) => asMapping(value)).describe("The driver's options for a new volume."),
    force: truthy.default(false).describe("Delete it with all its data, and make it again, if it has another driver."),
  }),
  runsNoCommand: true,
  probe,
  plan({ name, driver, driver_opts: options, force }, found) {
    const creation = `The volume '${name}' will be created`;
    if (found instanceof Fault) return found.pending(creation);
    const { engine, volume } = found;
    if (volume && (!driver || driver === volume.Driver)) {
      const comment = `Volume '${name}' already exists.`;
      if (!options || isEqual(options, volume.Options ?? {})) return unchanged(comment);
      return reporting({
        result: true,
        comment,
        warnings: ["It has other driver_opts, which only a new volume can be given."],
      });
    }
    const create = engine.post("/volumes/create", { Name: name, Driver: driver, DriverOpts: options });
    const plan = planOf(
      volume ? [engine.action("volume", "rm", "--", name), create] : [create],
      `Failed to create volume '${name}'`,
      {
        preview: () => ({
          result: null,
          comment: volume ? `The volume '${name}' has the driver '${volume.Driver}'` : creation,
        }),
        conclude: (replies) => ({
          result: true,
          comment: "",
          changes: Dict.of({
            removed: volume && true,
            created: hidingOptions(loadJson(replies.at(-1)!.stdout.toString())),
          }),
        }),
      },
    );
    const mismatch = `Driver for existing volume '${name}' ('${volume?.Driver}') does not match specified driver ('${driver}') and force is False`;
    return refusedAtApply(volume && !force ? mismatch : "", plan);
  },
});

/** The options of a network file system may hold a password. */
function hidingOptions(volume: Value): Value {
  const options = volume instanceof Dict && volume.get("Options");
  if (options instanceof Dict) for (const key of options.keys()) options.set(key, "**********");
  return volume;
}

export const volumeAbsent = defineState("docker_volume.absent", {
  summary: "Deletes a Docker volume, with all its data.",
  args: z.object({ name: volumeName, driver: text.nullish().describe("Accepted. As in Salt, only the name counts.") }),
  runsNoCommand: true,
  probe,
  plan({ name }, found) {
    if (found instanceof Fault) return refusal(found.reason);
    if (!found.volume) return unchanged(`Volume '${name}' already absent`);
    return planOf([found.engine.action("volume", "rm", "--", name)], `Failed to remove volume '${name}'`, {
      preview: () => ({ result: null, comment: `The volume '${name}' will be removed` }),
      conclude: () => ({ result: true, comment: "", changes: Dict.of({ removed: true }) }),
    });
  },
});
