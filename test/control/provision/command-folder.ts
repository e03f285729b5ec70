import { join } from "node:path";
import { ComputeSimulator } from "../../../scripts/compute/simulator.ts";
import { startDemoHost } from "../../../scripts/hosts/demo-host.ts";
import { projectFolder } from "../../support/folder.ts";

/** A folder for the built command with no cloud project. Its provider `google` is a simulator, and every VM gets `role.sls`. */
export async function startCommandFolder(files) {
  const startGuest = (vm) => startDemoHost({ ...vm, home: join(project.path, "hosts", vm.name) });
  const simulator = await ComputeSimulator.start({ startGuest, bootMilliseconds: 0, latencyMilliseconds: 0 });
  const common = {
    "cloud.providers": `google: {driver: gce, project: p, location: us-central1-a, ssh_port: ${simulator.sshPort}, sudo: False}`,
    "states/top.sls": "base: {'*': [role]}",
  };
  const project = projectFolder({ ...common, ...files }, { COMPUTE_EMULATOR_HOST: simulator.endpoint });
  return { simulator, project };
}
