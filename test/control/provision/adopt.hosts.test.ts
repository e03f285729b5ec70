import { cpSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { GoogleCompute } from "../../../functions/adapters/google/google-compute.ts";
import { startCommandFolder } from "./command-folder.ts";

// The tests follow one folder, in order.
let simulator, project;
beforeAll(async () => {
  ({ simulator, project } = await startCommandFolder({
    "cloud.profiles": `db: {provider: google, image: debian-12, size: e2-small, grains: {role: db}, seaspray: {state_dir: ~/.seaspray, max_vms: 1}}
web: {extends: db, seaspray: {state_dir: ~/.seaspray, names: web-*, pool: 2}}`,
    "states/role.sls": "role: test.succeed_without_changes",
  }));
});
afterAll(() => simulator.stop());

const cloud = (...words) => project.json("cloud", ...words);
const vmNamed = (name) => [...simulator.vms.values()].find(({ resource }) => resource.name === name);
const changes = () => simulator.calls.filter(({ kind }) => /^(set|delete|insert)/.test(kind));

/** As salt-cloud makes a VM: with its profile in the metadata, and no key or guest attributes. */
function madeBySaltCloud(name, metadata, labels = { team: "data" }) {
  const machine = { machineType: "e2-small", image: "projects/debian-cloud/global/images/family/debian-12" };
  const spec = {
    project: "p",
    zone: "us-east1-b",
    name,
    ...machine,
    externalAddress: true,
    tags: [],
    labels,
    metadata,
  };
  return new GoogleCompute({ simulator: simulator.endpoint }).insert(spec, crypto.randomUUID());
}

test("VMs that salt-cloud made are adopted beyond max_vms, and can then be reached, stopped and destroyed", async () => {
  for (const name of ["db-1", "db-2"]) await madeBySaltCloud(name, { "salt-cloud-profile": "db" });
  simulator.calls.length = 0;
  expect(await cloud("--adopt", "-i", "--dry-run", "db-1")).toMatchObject({
    "db-1": { action: "adopt", profile: "db", location: "us-east1-b" },
  });
  expect((await project.seaspray("cloud", "--adopt", "-y", "db-1")).stderr).toContain("its host key is unknown");
  expect((await project.seaspray("cloud", "--adopt", "-i", "db-1")).stderr).toContain("needs a confirmation");
  expect(changes()).toEqual([]);

  project.write({ map: "db: [db-1: {grains: {role: primary}}, db-2]" });
  expect(await cloud("--adopt", "-i", "-y", "-m", "map")).toMatchObject({ "db-2": { status: "adopted" } });
  expect(await project.json("db-*", "grains.get", "role", "--static")).toEqual({ "db-1": "primary", "db-2": "db" });
  expect(vmNamed("db-1").resource.labels).toMatchObject({ team: "data", "seaspray-seal": expect.any(String) });
  expect(await cloud("--adopt", "-y", "db-1")).toEqual({ "db-1": { status: "exists" } });

  expect((await project.seaspray("cloud", "-p", "db", "db-3")).stdout).toContain("limit of 1 VMs");
  expect(await cloud("-a", "stop", "-y", "db-2")).toMatchObject({ "db-2": { status: "stopped" } });
  expect(await cloud("-a", "start", "-y", "db-2")).toMatchObject({ "db-2": { status: "started" } });
  await cloud("-d", "-y", "db-2");
  expect(vmNamed("db-2")).toBeUndefined();
});

test("a VM that salt-cloud made gets no states until the operator has given its grains", async () => {
  await madeBySaltCloud("db-9", { "salt-cloud-profile": "db" });
  const role = join(project.path, "role");
  project.write({ "states/role.sls": `${role}: {file.managed: [contents: {{ grains.role }}]}` });
  expect((await cloud("--adopt", "-i", "-y", "db-9"))["db-9"].paused).toContain("cloud.set_values db-9");
  const held = await project.seaspray("db-9", "state.apply");
  expect([held.code, held.stdout, existsSync(role)]).toEqual([20, expect.stringContaining("cloud.set_values"), false]);
  expect((await project.seaspray("db-9", "state.apply", "test=True")).stdout).toContain("file.managed");

  await project.json("run", "cloud.set_values", "db-9", "grains={role: primary}", "pillar={}");
  await project.json("db-9", "state.apply");
  expect(readFileSync(role, "utf8")).toBe("primary\n");
  project.write({ "states/role.sls": "role: test.succeed_without_changes" });
});

test.each([
  ["absent", undefined, {}, "no project of the profiles has such a VM"],
  ["plain", {}, {}, "names no salt-cloud-profile"],
  ["os-login", { "salt-cloud-profile": "db", "enable-oslogin": "TRUE" }, {}, "it uses OS Login"],
  ["theirs", { "salt-cloud-profile": "db" }, { "seaspray-owner": "other" }, "belongs to another Seaspray deployment"],
])("the VM %s is not adopted", async (name, metadata, labels, why) => {
  if (metadata) await madeBySaltCloud(name, metadata, labels);
  simulator.calls.length = 0;
  const { code, stderr } = await project.seaspray("cloud", "--adopt", "-i", "-y", name);
  expect([code, stderr, changes()]).toEqual([1, expect.stringContaining(why), []]);
});

test("after the store's file is put back, the claimed VMs are reported, and are adopted or deleted", async () => {
  await cloud("--fill-pools");
  const [data, backup] = [join(project.path, ".seaspray"), join(project.path, ".backup")];
  cpSync(data, backup, { recursive: true });
  const claimed = await cloud("-p", "web", "web-a", "web-b");
  rmSync(data, { recursive: true });
  cpSync(backup, data, { recursive: true });
  expect((await cloud("--list-orphans"))[claimed["web-a"].instance]).toMatchObject({ claimed_as: "web-a" });

  expect(await cloud("--adopt", "-y", "web-a")).toMatchObject({ "web-a": { instance: claimed["web-a"].instance } });
  await cloud("--fill-pools");
  const status = await project.seaspray("status");
  expect(status).toMatchObject({ code: 20, stdout: expect.stringContaining(`orphan: ${claimed["web-b"].instance}`) });
  expect(await project.json("web-*", "test.ping")).toEqual({ "web-a": true });

  for (const name of ["web-a", "plain"])
    expect((await project.seaspray("cloud", "--delete-orphan", "-y", name)).stderr).toContain("no orphan named");
  expect(await cloud("--delete-orphan", "--dry-run", "web-b")).toMatchObject({ "web-b": { action: "delete" } });
  expect(vmNamed(claimed["web-b"].instance)).toBeDefined();
  await cloud("--delete-orphan", "-y", ...Object.keys(await cloud("--list-orphans")));
  await project.json("run", "cloud.set_values", "db-1,web-a", "grains={}", "pillar={}");
  expect([vmNamed(claimed["web-b"].instance), (await project.json("status")).troubles]).toEqual([undefined, []]);
  expect(vmNamed(claimed["web-a"].instance)).toBeDefined();
});
