import { defineState, Dict, refusal, refusedAtApply, unchanged, z } from "../api.ts";
import { devicePath } from "../shared/block-devices.ts";
import { planCommand } from "../shared/one-command.ts";
import { deviceList, groupName, optionWords, passedOn, wipes } from "./arguments.ts";
import { created, hasGroup, lvm, physicalVolumes } from "./facts.ts";

const PV_OPTIONS = passedOn(
  `metadatasize dataalignment dataalignmentoffset pvmetadatacopies metadatacopies metadataignore restorefile labelsector
  setphysicalvolumesize`,
  "norestorefile",
);

export const pvPresent = defineState("lvm.pv_present", {
  summary: "Makes a device a physical volume.",
  args: z.object({ name: devicePath, force: wipes, ...PV_OPTIONS }),
  probe: ({ name }, host) => physicalVolumes([name], host),
  plan(args, [volume]) {
    const { name } = args;
    if (volume) return unchanged(`Physical Volume ${name} already present`);
    return planCommand(lvm(["pvcreate", ...(args.force ? ["--yes"] : []), ...optionWords(PV_OPTIONS, args), name]), {
      preview: `Physical Volume ${name} is set to be created`,
      done: `Created Physical Volume ${name}`,
      failed: `Failed to create Physical Volume ${name}`,
      changes: Dict.of({ created: true }),
    });
  },
});

export const pvAbsent = defineState("lvm.pv_absent", {
  summary: "Removes LVM's label from a device that is in no volume group.",
  args: z.object({ name: devicePath }),
  probe: ({ name }, host) => physicalVolumes([name], host),
  plan({ name }, [volume]) {
    if (!volume) return unchanged(`Physical Volume ${name} does not exist`);
    return planCommand(lvm(["pvremove", "--yes", name]), {
      preview: `Physical Volume ${name} is set to be removed`,
      done: `Removed Physical Volume ${name}`,
      failed: `Failed to remove Physical Volume ${name}`,
      changes: Dict.of({ removed: true }),
    });
  },
});

const VG_OPTIONS = passedOn(
  `addtag alloc autobackup maxlogicalvolumes maxphysicalvolumes metadatatype vgmetadatacopies metadatacopies
  physicalextentsize zero`,
);

export const vgPresent = defineState("lvm.vg_present", {
  summary: "Makes a volume group, and adds the physical volumes that it lacks.",
  args: z.object({ name: groupName, devices: deviceList.nullish(), force: wipes, ...VG_OPTIONS }),
  unsupported: ["clustered"],
  probe: ({ name, devices }, host) => Promise.all([hasGroup(name, host), physicalVolumes(devices ?? [], host)]),
  plan(args, [exists, volumes]) {
    const [name, devices] = [args.name, args.devices ?? []];
    if (!exists) {
      const failed = `Failed to create Volume Group ${name}`;
      if (devices.length === 0) return refusal(`${failed}: it needs "devices"`);
      const message = `Volume group "${name}" successfully created`;
      return planCommand(
        lvm(["vgcreate", ...(args.force ? ["--yes"] : []), ...optionWords(VG_OPTIONS, args), name, ...devices]),
        {
          preview: `Volume Group ${name} is set to be created`,
          done: `Created Volume Group ${name}`,
          failed,
          check: async (host) => ({ changes: Dict.of({ created: await created("vg", name, message, host) }) }),
        },
      );
    }
    const inGroup = (group: string | undefined): string[] =>
      devices.filter((_, index) => volumes[index]?.group === group);
    const comment = (...more: string[]): string =>
      [
        `Volume Group ${name} already present`,
        ...inGroup(name).map((device) => `${device} is part of Volume Group`),
        ...more,
      ].join("\n");
    const taken = volumes.flatMap((volume, index) =>
      volume?.group && volume.group !== name ? [`${devices[index]} is part of ${volume.group}`] : [],
    );
    if (taken.length > 0) return refusal(comment(...taken));
    const unlabelled = inGroup(undefined);
    const joining = [...inGroup(""), ...unlabelled];
    if (joining.length === 0) return unchanged(comment());
    return refusedAtApply(
      unlabelled.length > 0 ? comment(...unlabelled.map((device) => `pv ${device} is not present`)) : "",
      planCommand(lvm(["vgextend", name, ...joining]), {
        preview: comment(...joining.map((device) => `${device} is set to be added`)),
        done: comment(),
        failed: comment(`${joining.join(", ")} could not be added`),
        changes: new Dict(joining.map((device) => [device, `added to ${name}`])),
      }),
    );
  },
});

export const vgAbsent = defineState("lvm.vg_absent", {
  summary: "Removes a volume group, with all its logical volumes.",
  args: z.object({ name: groupName }),
  probe: ({ name }, host) => hasGroup(name, host),
  plan({ name }, exists) {
    if (!exists) return unchanged(`Volume Group ${name} already absent`);
    return planCommand(lvm(["vgremove", "--yes", name]), {
      preview: `Volume Group ${name} is set to be removed`,
      done: `Removed Volume Group ${name}`,
      failed: `Failed to remove Volume Group ${name}`,
      changes: Dict.of({ removed: `Volume group "${name}" successfully removed` }),
    });
  },
});
