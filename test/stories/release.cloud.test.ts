import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { FirestoreStore } from "../../functions/adapters/google/firestore-store.ts";
import { update } from "../../functions/ports/store.ts";
import { deployOnEmulators } from "../../scripts/emulators/deployment.ts";
import { describeOnEmulators, newProjectId } from "../support/emulators.ts";
import { useSandboxFleet } from "../support/fleet.ts";
import { PATIENTLY, projectFolder } from "../support/folder.ts";
import { describeOnDebian12 } from "../support/sandbox.ts";

/** Notes that it has begun, and ends only when the test lets it. */
const held = (name) => `echo ${name} >>/root/log; until [ -e /root/${name} ]; do sleep 0.1; done`;

const TREE = {
  master: "schedule: {release: {function: state.orchestrate, args: [release], days: 1, run_on_start: True}}",
  "states/migrate.sls": `migrate: {cmd.run: [name: '${held("migrate")}']}`,
  "states/deploy.sls": `deploy: {cmd.run: [name: '${held("deploy")}']}`,
  "states/release.sls": `
drain: {salt.function: [name: cmd.run, tgt: web-1, arg: ['${held("drain")}']]}
database: {salt.state: [tgt: db-1, sls: migrate, require: [drain]]}
approval: {salt.wait_for_event: [name: approved, id_list: [db-1], timeout: 3600, require: [database]]}
web: {salt.state: [tgt: web-1, sls: deploy, require: [approval]]}
undo: {salt.function: [name: cmd.run, tgt: '*', arg: [echo undo >>/root/log], onfail: [web]]}`,
};

describeOnDebian12("on two OpenSSH hosts", () => {
  describeOnEmulators("with the function killed at each step", () => {
    const fleet = useSandboxFleet(["web-1", "db-1"]);
    const logOf = (host) => readFileSync(`${fleet.hosts[host].root}/root/log`, { encoding: "utf8", flag: "a+" });

    test("a release that the master's schedule starts runs each step once", { timeout: 600_000 }, async () => {
      const project = newProjectId();
      const deployment = await deployOnEmulators({ project, onLog() {} });
      onTestFinished(() => deployment.stop());
      const store = new FirestoreStore(project);
      onTestFinished(() => store.close());
      const folder = projectFolder({
        ...TREE,
        roster: fleet.roster("secret://deploy"),
        ".seaspray/secrets/deploy": fleet.privateKey,
      });
      await folder.json("-i", "*", "test.ping", "--static");
      await folder.json("push", "--project", project);
      const release = async () => (await store.query("jobs")).find(({ data }) => data.orchestration)?.data;

      /** Kills the function, and saves the 45 s after which the tick would take up what it held. */
      async function kill() {
        await deployment.crash("jobs");
        const now = new Date();
        for (const job of await store.query("jobs", { where: ["status", "==", "running"] })) {
          for (const run of await store.query("runs", { parent: job.key.id, where: ["status", "==", "running"] }))
            await store.commit([update(run, { dueAt: now, lease: undefined })]);
          await store.commit([update(job, { dueAt: now })]);
        }
        await deployment.tick(0.001);
      }
      async function killDuring(name, host) {
        await expect.poll(() => logOf(host), PATIENTLY).toContain(name);
        await kill();
        await fleet.hosts[host].exec(`touch /root/${name}`);
      }

      await deployment.tick(0.001);
      await killDuring("drain", "web-1");
      await killDuring("migrate", "db-1");
      await expect.poll(async () => (await release()).orchestration.entries.length, PATIENTLY).toBe(3);
      await kill();
      expect(logOf("web-1")).toBe("drain\n");
      await folder.json("--project", project, "db-1", "event.send", "approved");
      await killDuring("deploy", "web-1");

      const { jid } = await release();
      const { data, retcode } = await folder.json("run", "state.orchestrate_follow", jid, "--project", project);
      const steps = Object.values(data.seaspray_master).map(({ __id__, result }) => `${__id__}: ${result}`);
      expect(steps).toEqual(["drain: true", "database: true", "approval: true", "web: true", "undo: true"]);
      expect([retcode, logOf("web-1"), logOf("db-1")]).toEqual([0, "drain\ndeploy\n", "migrate\n"]);
      const runs = (await store.query("runs")).filter(({ data }) => data.jobId.startsWith("step:"));
      expect(runs.map(({ data }) => data.attempt > 1)).toEqual([true, true, true]);
    });
  });
});
