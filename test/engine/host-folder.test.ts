import { randomBytes } from "node:crypto";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { describe, expect, onTestFinished, test } from "vitest";
import { HostFolder } from "../../functions/engine/journal/host-folder.ts";
import { HostLock } from "../../functions/engine/journal/host-lock.ts";
import { sh } from "../../functions/ssh/command.ts";
import { openLocalShell } from "../../functions/ssh/local.ts";
import { HostFolder as ModelFolder } from "../simulation/model-folder.ts";
import { ModelHost } from "../simulation/model-host.ts";
import { ModelLink } from "../simulation/model-link.ts";
import { Timeline } from "../simulation/timeline.ts";
import { PATIENTLY, projectFolder } from "../support/folder.ts";

const action = (run, more) => ({ run, sealedEntry: "note", triggersBefore: "", triggersAfter: "", ...more });
const FIRST = { journal: "job+1", index: 0 };

async function newShell() {
  const shell = await openLocalShell();
  onTestFinished(() => shell.close());
  return shell;
}

/** Each gives a way to connect, a quick command, and a slow one with the way to end it. */
function realHost() {
  const folder = projectFolder();
  return {
    path: folder.path,
    connect: async () => new HostFolder(await newShell(), { stateDir: join(folder.path, "it's here") }),
    quick: sh`printf 'did quick'`,
    slow: sh`until [ -e ${join(folder.path, "release")} ]; do sleep 0.02; done; printf 'did slow'`,
    release: () => folder.write({ release: "" }),
  };
}

function modelHost() {
  const timeline = new Timeline(1);
  const host = new ModelHost(timeline);
  return {
    connect: async () => new ModelFolder(new ModelLink(host, { async turn() {} }), {}),
    quick: sh`${["work", "job", "quick", "0"]}`,
    slow: sh`${["work", "job", "slow", "5"]}`,
    release: () => timeline.runFor(30),
    pass: () => timeline.runFor(0),
  };
}

describe.each([
  ["a real shell", realHost],
  ["the simulation's model", modelHost],
])("the lock and the journal on %s", (_, newHost) => {
  async function held() {
    const host = newHost();
    const folder = await host.connect();
    await folder.take((await folder.look()).lockName, "one", FIRST.journal);
    const runQuick = async (lockName, entry, more) =>
      (await Promise.all([folder.run(lockName, entry, action(host.quick, more)), host.pass?.()]))[0];
    return { host, folder, runQuick };
  }

  test("of many that find no lock and take it at once, one succeeds", async () => {
    const host = newHost();
    const folders = await Promise.all(Array.from({ length: 6 }, () => host.connect()));
    expect(await folders[0].peek()).toBeUndefined();
    await Promise.all(folders.map((folder) => folder.look()));
    const taken = await Promise.all(folders.map((folder, index) => folder.take("free", `taker${index}`, "job+1")));
    expect(taken.filter(Boolean)).toHaveLength(1);
    expect((await folders[0].look()).lockName).toBe(`taker${taken.findIndex(Boolean)}`);
  });

  test("of many that make it and take it in one request, one succeeds", async () => {
    const host = newHost();
    const folders = await Promise.all(Array.from({ length: 6 }, () => host.connect()));
    const taken = await Promise.all(
      folders.map((folder, index) => folder.takeIfIdle({ job: "job", lockName: `taker${index}`, journal: "job+1" })),
    );
    expect(taken.filter(Boolean)).toHaveLength(1);
  });

  test("one request takes it only once another job has freed it, and left nothing running", async () => {
    const { host, folder, runQuick } = await held();
    const later = await host.connect();
    const tryAs = (job) => later.takeIfIdle({ job, lockName: "next", journal: `${job}+1` });
    await runQuick("one", FIRST, { triggersBefore: "+a\n" });
    expect(await tryAs("other")).toBeUndefined();

    const running = folder.run("one", { ...FIRST, index: 1 }, action(host.slow)).catch(() => {});
    await expect.poll(async () => (await later.look()).process?.journal, PATIENTLY).toBe(FIRST.journal);
    await later.pass("one", "free+job+1+1+60+f");
    expect(await tryAs("other")).toBeUndefined();

    await Promise.all([host.release(), running]);
    expect(await tryAs("job")).toBeUndefined();
    expect(await tryAs("other")).toEqual({ pendingTriggers: "+a\n" });
    expect((await later.settle("next", FIRST.journal)).entries).toBe(0);
  });

  test("an entry runs once, and is read back with its note and its debts", async () => {
    const { folder, runQuick } = await held();
    const { reply } = await runQuick("one", FIRST, { triggersBefore: "+a\n", triggersAfter: "-b\n" });
    expect(reply.stdout.toString()).toBe("did quick");
    await expect(runQuick("one", FIRST)).rejects.toThrow("passed to another run");
    expect(await folder.take("one", "two", FIRST.journal)).toEqual({ pendingTriggers: "+a\n-b\n" });
    expect(await folder.settle("two", FIRST.journal)).toEqual({ entries: 1, isGoingDown: false });
    expect(await folder.read("two", FIRST)).toEqual({ sealedEntry: "note", reply });
  });

  test("a command outlives the taking of its lock, whose last holder can start no other", async () => {
    const { host, folder, runQuick } = await held();
    const running = folder.run("one", FIRST, action(host.slow)).catch((error) => error.trouble);
    const later = await host.connect();
    await expect.poll(async () => (await later.look()).process?.journal, PATIENTLY).toBe(FIRST.journal);
    expect((await later.take("one", "two", "other+1")).process.journal).toBe(FIRST.journal);
    const [settled] = await Promise.all([later.settle("two", FIRST.journal), host.release()]);
    expect([settled.entries, await running]).toEqual([1, "try-again"]);
    expect((await later.read("two", FIRST)).reply.stdout.toString()).toBe("did slow");
    await expect(runQuick("one", { ...FIRST, index: 1 })).rejects.toThrow("passed to another run");
    expect((await later.settle("two", FIRST.journal)).entries).toBe(1);
  });

  test.each([
    ["another job's take", (folder) => folder.take("one", "two", "other+1")],
    ["a discard", (folder) => folder.pass("one", "two").then(() => folder.discard("two"))],
  ])("%s removes the journal, and keeps the debts", async (_, remove) => {
    const { folder, runQuick } = await held();
    await runQuick("one", FIRST, { triggersBefore: "+a\n" });
    await remove(folder);
    expect((await folder.settle("two", FIRST.journal)).entries).toBe(0);
    expect((await folder.take("two", "three", "third+1")).pendingTriggers).toBe("+a\n");
    await folder.pass("three", "four", "");
    expect((await folder.take("four", "five", "third+1")).pendingTriggers).toBe("");
  });
});

describe("a journalled command", () => {
  async function run(command, more, shell) {
    const { path } = projectFolder();
    const terms = { place: { stateDir: path }, job: "1-a", function: "f", attempt: 1, lifeSeconds: 60 };
    const { folder, name, journal } = await HostLock.take(shell ?? (await newShell()), terms);
    return (await folder.run(name, { journal, index: 0 }, action(command, more))).reply;
  }

  test("has the folder, umask, arguments, signals and descriptors that any other has", async () => {
    const look = sh`pwd; umask; echo $#; grep -E 'Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd; set +o; echo no >&2; exit 99`;
    expect(await run(look)).toEqual(await (await newShell()).run(look));
  });

  test.each([0, 100, 3_000_000])("gets %i bytes of input whole, and leaves no copy", async (size) => {
    const stdin = randomBytes(size);
    const { stdout } = await run(sh`cat; find "$_held" -name 'input*'`, { stdin });
    expect(stdout.equals(stdin)).toBe(true);
  });

  test("does not start on half of its input", async () => {
    const shell = await newShell();
    const folder = projectFolder({ log: "" });
    async function* half() {
      yield Buffer.alloc(50_000);
      await shell.close();
    }
    const log = join(folder.path, "log");
    await expect(
      run(sh`echo ran >${log}`, { stdin: { size: 100_000, chunks: Readable.from(half()) } }, shell),
    ).rejects.toThrow("closed");
    await (await newShell()).run(sh`sleep 0.5`);
    expect(readFileSync(log, "utf8")).toBe("");
  });

  test("that is killed does not have its text printed, where sh is bash", async () => {
    const { path } = projectFolder();
    symlinkSync("/bin/bash", join(path, "sh"));
    const shell = await newShell();
    const underBash = { run: (command, options) => shell.run(sh`PATH=${path}:$PATH; ${command}`, options) };
    const { code, stderr } = await run(sh`exec sh -c 'kill -9 $$' hunter2`, {}, underBash);
    expect([code, stderr.toString()]).toEqual([137, expect.not.stringContaining("hunter2")]);
  });

  test("that is killed with its wrapper has no reply", async () => {
    expect(await run(sh`kill -9 $$`)).toBeUndefined();
  });
});
