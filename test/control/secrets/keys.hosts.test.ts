import { createMessage, decrypt, encrypt, readMessage } from "openpgp";
import { expect, test, vi } from "vitest";
import { FolderSecrets } from "../../../functions/adapters/local/folder-secrets.ts";
import { carrySecrets, projectWithCopy } from "../../../functions/cli/carry-secrets.ts";
import { commandCaller } from "../../../functions/cli/command-caller.ts";
import { EXPORTED, pagesOf, sealedValues } from "../../../functions/control/backup/documents.ts";
import { createServices } from "../../../functions/control/create-services.ts";
import { rotateOverFleet } from "../../../functions/control/runners/rotate-ssh-key.ts";
import { rotateGpgKey } from "../../../functions/control/secrets/gpg-key.ts";
import { resealStore, rotatePillarKey } from "../../../functions/control/secrets/pillar-key.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { OWN_SECRETS } from "../../../functions/ports/secrets.ts";
import { readConfig } from "../../../functions/project/config.ts";
import { NOTICE_SECONDS, Vault } from "../../../functions/project/vault.ts";
import { projectFolder } from "../../support/folder.ts";
import { newWorld } from "../../support/world.ts";

test("a rotated pillar key leaves everything readable and named as it was, and a reseal shuts the old key out", async () => {
  const files = { "pillar/top.sls": "base: {'*': [p]}", "pillar/p.sls": "word: one" };
  const world = await newWorld({ hosts: ["web"], files });
  const { services } = world;
  const request = { requestId: "once", target: "web", function: "pillar.get", args: ["word"] };
  await world.send(TOPICS.jobs, request);
  const { revision } = await world.get("revisions", "current");
  const leaked = new Vault(await services.secrets.read(OWN_SECRETS.pillarKey), "");
  const journalNote = leaked.seal("note");

  const from = await rotatePillarKey(services);
  expect(await rotatePillarKey(services)).toEqual(from);
  // A function that has just started must not seal what one that is running cannot open.
  const started = await createServices(services).secretCache.vault();
  expect((await services.secretCache.vault()).canOpen(started.seal("early"))).toBe(true);
  await expect(resealStore(services)).rejects.toThrow("not used until");

  world.advance(NOTICE_SECONDS);
  const late = started.seal("late");
  const running = await services.secretCache.vault();
  expect([running.canOpen(late), running.canOpen(journalNote), leaked.canOpen(late)]).toEqual([true, true, false]);
  expect((await world.push()).revision.revision).toBe(revision);
  await world.send(TOPICS.jobs, request);
  expect([(await world.all("jobs")).length, await world.all("refusals")]).toEqual([1, []]);

  expect(await resealStore(services)).toEqual({ resealed: 4, running: 0 });
  const opened = [];
  for await (const page of pagesOf(services.store, EXPORTED))
    opened.push(...page.flatMap(({ data }) => sealedValues(data).map((sealed) => leaked.canOpen(sealed))));
  expect(opened).toEqual([false, false, false, false]);
  expect((await createServices(services).revisions.current()).id).toBe(revision);
});

test("a rotated GPG key still decrypts what was encrypted for the one before, until that is dropped", async () => {
  const { services } = await newWorld();
  const [first] = await rotateGpgKey(undefined, false, services);
  const armoredMessage = await encrypt({ message: await createMessage({ text: "x" }), encryptionKeys: first });
  const open = async (decryptionKeys) => decrypt({ message: await readMessage({ armoredMessage }), decryptionKeys });
  const both = await rotateGpgKey(undefined, false, services);
  expect((await open(both)).data).toBe("x");
  const newest = await rotateGpgKey(undefined, true, services);
  expect(newest.map((key) => key.getFingerprint())).toEqual([both[0].getFingerprint()]);
});

test("a push copies the secrets that a project lacks, replaces none, and then bars a local rotation", async () => {
  const folder = projectFolder({ ".seaspray/secrets/new": "a", ".seaspray/secrets/both": "b", "cloud/both": "c" });
  const secrets = new FolderSecrets(`${folder.path}/cloud`);
  const config = readConfig({ configDir: folder.path });
  const said = vi.spyOn(console, "error").mockImplementation(() => undefined);
  await carrySecrets({ kind: "cloud", project: "p", config, services: { secrets } });
  expect(said.mock.calls.join("\n")).toMatch(/keeps its own both[^]*Copying new/);
  expect([await secrets.read("new"), await secrets.read("both")]).toEqual(["a", "c"]);
  expect(projectWithCopy(config, "both")).toBeUndefined();
  await expect(rotateOverFleet("new", {}, {}, commandCaller({ kind: "local", config }))).rejects.toThrow(
    "would be locked out",
  );
});

test("secrets.set takes stdin, never a word, and guards what is there", async () => {
  const folder = projectFolder({ roster: "web: {host: 127.0.0.1, port: 1}", other: "another value" });
  const piping = folder.start("run", "secrets.set", "db");
  piping.stdin.end("hunter2\n");
  await new Promise((resolve) => piping.on("close", resolve));
  await folder.json("*", "schedule.add", "ping", "function=test.ping", "minutes=5");
  const refusals = await Promise.all(
    [
      ["db", "hunter3"],
      ["db", "file=other"],
      [OWN_SECRETS.pillarKey, "file=other", "replace=True"],
    ].map(async (words) => (await folder.seaspray("run", "secrets.set", ...words)).stderr),
  );
  expect(refusals.join("")).toMatch(
    /never taken from the command line[^]*another value[^]*does not open what is stored/,
  );
  expect(refusals.join("")).not.toContain("hunter");
  expect(await folder.json("run", "secrets.list")).toEqual({ db: "text", [OWN_SECRETS.pillarKey]: "pillar key" });
});

test("a reseal reaches the grains that were set on a host", async () => {
  const world = await newWorld({ hosts: ["web"] });
  const old = new Vault(await world.services.secrets.read(OWN_SECRETS.pillarKey), "");
  await world.job("web", "grains.setval", ["role", "db"]);
  await rotatePillarKey(world.services);
  world.advance(NOTICE_SECONDS);
  await resealStore(world.services);
  expect(old.canOpen((await world.get("hosts", "web")).setGrains[0].sealed)).toBe(false);
  expect(await world.job("web", "grains.get", ["role"])).toEqual({ web: "db" });
});
