import { expect, onTestFinished, test } from "vitest";
import { heldBackCommands, managedFiles, recursedFiles } from "../../scripts/bench/changing-work.ts";
import { FIFTY_STATES, Site } from "../../scripts/bench/site.ts";
import { startSlowLink } from "../../scripts/hosts/slow-link.ts";
import { projectFolder } from "../support/folder.ts";
import { describeOnDebian12, useSandboxHost } from "../support/sandbox.ts";

const GUARDS = 5;

const MORE_FILES = `{% for n in range(470) %}
/srv/more/{{ n }}: {file.managed: [contents: '{{ n }}']}
{% endfor %}`;

describeOnDebian12("a run of the command with much to do", () => {
  const host = useSandboxHost({ name: "far" });

  test.each([
    ["file.managed", managedFiles, 200],
    ["file.recurse", recursedFiles, 500],
    ["unless", heldBackCommands, 100],
  ])("takes at most 20 round trips with %s, and 30 for ten times as much", async (_, make, count) => {
    const key = host.login().privateKeys[0].text;
    const link = await startSlowLink(host, key, 50);
    const site = new Site();
    onTestFinished(() => Promise.all([link.stop(), site.close()]));
    const project = projectFolder({ key, roster: `far: {host: 127.0.0.1, port: ${link.port}, priv: key}` });
    for (const [size, most] of [
      [count, 20],
      [10 * count, 30],
    ]) {
      const { states, files } = make(size, site);
      project.write({ master: JSON.stringify({ file_roots: { base: states } }) });
      await host.exec("rm -rf /srv; mkdir /srv");
      await project.json("-i", "far", "state.apply");
      expect(await host.exec("find /srv -type f -size +0 | wc -l")).toBe(`${files}\n`);
      expect(link.roundTrips()).toBeLessThanOrEqual(most);
    }
  });
});

describeOnDebian12("a run of the fifty states", () => {
  const host = useSandboxHost({ name: "far" });

  test("takes a round trip for each action, then six and one for each guard with 30 files or 500, and still finds a disguised change", async () => {
    const key = host.login().privateKeys[0].text;
    const link = await startSlowLink(host, key, 100);
    onTestFinished(() => link.stop());
    const project = projectFolder({
      key,
      master: `file_roots: {base: [states, ${FIFTY_STATES}]}`,
      "states/more.sls": MORE_FILES,
    });
    const changedVia = async (port, mods) => {
      project.write({ roster: `far: {host: 127.0.0.1, port: ${port}, priv: key}` });
      const { far } = await project.json(
        "-i",
        "far",
        "state.apply",
        mods,
        "exclude=[{id: pkg-procps}, {id: pkg-ca-certificates}]",
      );
      return Object.values(far).flatMap(({ name, changes }) => (Object.keys(changes).length > 0 ? name : []));
    };
    await host.exec("mkdir /srv/more; for n in $(seq 0 469); do echo $n >/srv/more/$n; done");
    expect(await changedVia(link.port, "site")).toHaveLength(45);
    // Each user, folder with the guard after it, command and group of files takes one. A key that is not pinned yet costs one more.
    expect(link.roundTrips()).toBeLessThanOrEqual(7 + 4 * GUARDS);

    for (const mods of ["site", "site,more"]) {
      expect(await changedVia(link.port, mods)).toEqual([]);
      expect(link.roundTrips()).toBeLessThanOrEqual(6 + GUARDS);
    }

    await host.exec("cd /srv/more; cp -p 7 /tmp/was; echo 8 >7; touch -r /tmp/was 7");
    expect(await changedVia(host.port, "site,more")).toEqual(["/srv/more/7"]);
  });
});
