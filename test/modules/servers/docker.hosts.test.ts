import { beforeAll, expect, test } from "vitest";
import { OTHER_SERVERS } from "../../../scripts/hosts/software.ts";
import { describeOnDebian12, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, testConvergence, testFailures, useRunner } from "../software/converge.ts";
import { START_DOCKER } from "./daemons.ts";

const gone = (name) => `docker rm -f ${name} >/dev/null 2>&1 || :`;
const inspect = (name, format) => `docker inspect -f '${format}' ${name} 2>/dev/null`;
const ADDRESSES = "{{range $name, $net := .NetworkSettings.Networks}}{{$name}}={{$net.IPAddress}} {{end}}";
const container = (name, more) => `docker_container.running: [name: ${name}, image: 'box:1', ${more}]`;
const REMOTE = "127.0.0.1:5000/box";

/** The daemon adds a log option and a ulimit of its own, and drops the limit on memory. */
const MANY_SETTINGS = `hostname: big, user: 939, group_add: '939,920', binds: ['/srv/image:/data:ro', 'store:/v'],
  port_bindings: ['127.0.0.1:8080:80', '5353:53/udp', 99], extra_hosts: ['a:10.0.0.1', {b: 10.0.0.2}],
  environment: [A=1, {B: "x\\ny"}], ulimits: [core=0, 'nofile=1000:2000'], cap_add: [SYS_NICE], cap_drop: MKNOD,
  restart_policy: 'on-failure:3', log_config: {Type: json-file, Config: {max-file: 2}}, labels: [x, y=z],
  dns: [10.0.0.53], tmpfs: {/t: size=1m}, shm_size: 8m, working_dir: /bin/, stop_timeout: 0, read_only: True,
  volumes: [/anon], security_opt: [no-new-privileges], healthcheck: {test: echo}, devices: ['/dev/null:/dev/nul'],
  mem_limit: 64m, networks: [{inner: [{ipv4_address: 10.9.0.5}, {aliases: [www]}]}]`.replaceAll(/\n */g, " ");

describeOnDebian12("Docker", () => {
  const host = useSandboxHost({ name: "engine", packages: OTHER_SERVERS });
  const pillar = {
    "top.sls": "base: {'*': [docker]}",
    "docker.sls": "docker-registries: {'127.0.0.1:5000': {username: ann, password: open $esame}}",
  };
  const runner = useRunner(host, { grains: DEBIAN, pillar });
  const idOf = (name) => host.exec(inspect(name, "{{.Id}}"));
  const watching = async (state) =>
    (await runner.all(`poke: test.succeed_with_changes\nit: {${state.replace(/]$/, ", watch: [poke]]")}}`))[1];
  beforeAll(() => host.exec(`${START_DOCKER}; docker save box:1 >/srv/box.tar`));

  testConvergence(runner, [
    {
      state:
        "docker_network.present: [name: inner, subnet: 10.9.0.0/24, options: {com.docker.network.bridge.name: br7}]",
      from: "docker network rm inner || :",
      look: inspect("inner", '{{(index .IPAM.Config 0).Subnet}} {{index .Options "com.docker.network.bridge.name"}}'),
      want: "10.9.0.0/24 br7",
      report: { changes: { created: true } },
    },
    {
      state: "docker_volume.absent: [name: old]",
      from: "docker volume create old",
      look: "docker volume ls -q",
      want: "",
      report: { changes: { removed: true } },
    },
    {
      state: "docker_image.present: [name: built, tag: 1.5, build: /srv/image, kwargs: {buildargs: {FLAVOUR: it's}}]",
      from: "docker rmi --no-prune built:1.5 || :",
      look: inspect("built:1.5", "{{index .Config.Env 1}}"),
      want: "FLAVOUR=it's",
      varies: true,
    },
    {
      state: "docker_image.present: [name: loaded, tag: new, load: /srv/box.tar]",
      from: "docker rmi loaded:new || :",
      look: "docker images --format '{{.Tag}}' loaded",
      want: "new",
      varies: true,
    },
    {
      state: "docker_image.absent: [name: 'box:old', force: True]",
      from: "docker tag box:1 box:old",
      look: "docker images --format '{{.Tag}}' box",
      want: "1",
      report: { changes: { Layers: [], Tags: ["box:old"], retcode: 0 } },
    },
    {
      state: container("big", MANY_SETTINGS),
      from: gone("big"),
      look: inspect("big", `{{.State.Running}} {{.Config.User}} ${ADDRESSES}`),
      want: "true 939 inner=10.9.0.5",
      preview: { comment: "Container 'big' would be created" },
      report: { changes: { container_id: { added: expect.any(String) }, state: { old: null, new: "running" } } },
      again: "Container 'big' is already configured as specified",
      varies: true,
    },
    {
      state: container("big", MANY_SETTINGS),
      from: "docker network disconnect inner big; docker network connect bridge big; docker kill big",
      look: inspect("big", `{{.State.Running}} ${ADDRESSES}`),
      want: "true inner=10.9.0.5",
      report: { changes: { container: { Networks: { inner: { IPAMConfig: { new: { IPv4Address: "10.9.0.5" } } } } } } },
    },
    {
      state: container("web", "restart_policy: always"),
      from: `${gone("web")}; docker create --name web --cap-add NET_ADMIN box:1`,
      look: inspect("web", "{{.State.Running}} {{.HostConfig.CapAdd}} {{.HostConfig.RestartPolicy.Name}}"),
      want: "true [] always",
      preview: { changes: { container: { HostConfig: { CapAdd: { new: null } } } } },
      varies: true,
    },
    {
      state: "docker_container.stopped: [name: web]",
      from: "docker start web",
      look: inspect("web", "{{.State.Running}}"),
      want: "false",
      report: { changes: { web: { result: true, state: { old: "running", new: "stopped" } } } },
    },
    {
      state: "docker_container.absent: [name: old]",
      from: "docker create --name old box:1",
      look: inspect("old", "{{.Name}}"),
      want: "",
      varies: true,
    },
  ]);

  testFailures(runner, [
    ["docker_container.absent: [name: big]", "Container is running"],
    ["docker_container.stopped: [name: missing]", "are absent: missing"],
    [container("xy", "networks: [missing]"), "networks are not present: missing"],
    [container("xy", "env: [A=1], environment: [A=2]"), "cannot both be used"],
    [container("xy", "mounts: [{Target: /a}]"), '"mounts"'],
    [container("xy", "networks: [{inner: [{ipv4_address: 10.1.1.1}]}]"), "10.1.1.1"],
    ["docker_container.run: [name: big, image: 'box:1']", "exists and is running"],
    ["docker_network.absent: [name: bridge]", "cannot be changed or removed"],
    ["docker_volume.present: [name: store, driver: other]", "force is False"],
    [`docker_image.present: [name: '${REMOTE}']`, "no basic auth credentials"],
  ]);

  test("settings that Docker refuses leave the old container running, and no new one", async () => {
    const before = await idOf("big");
    expect(await runner.one(container("big", "cap_add: [NONSENSE]"))).toMatchObject({ result: false, changes: {} });
    expect(await host.exec("docker ps -aq --no-trunc -f name=big -f status=running -f status=created")).toBe(before);
  });

  test("a name is not taken for the start of another container's ID", async () => {
    const start = (await idOf("big")).slice(0, 4);
    expect((await runner.one(`docker_container.absent: [name: '${start}', force: True]`)).changes).toEqual({});
  });

  test("a variable's value is in no command and no result", async () => {
    await runner.one(container("secret", "environment: [KEY=first-secret], auto_remove: True"));
    const result = await runner.one(container("secret", "environment: [KEY=other-secret]"));
    expect(result).toMatchObject({
      result: true,
      changes: { container: { Config: { Env: { new: ["KEY=**********"] } } } },
    });
    expect(JSON.stringify([result, runner.commands])).not.toMatch(/(?:first|other)-secret/);
    expect(await host.exec(inspect("secret", "{{.Config.Env}}"))).toContain("KEY=other-secret");
  });

  test("a watch replaces the container, or signals it", async () => {
    const before = await idOf("secret");
    const settings = "environment: [KEY=other-secret]";
    expect((await watching(container("secret", `${settings}, watch_action: SIGHUP`))).changes).toEqual({
      signal: "SIGHUP",
    });
    await expect.poll(() => runner.call("docker.logs", ["secret"]), { timeout: 30_000 }).toBe("hangup\n");
    expect((await watching(container("secret", settings))).changes.container_id.removed).toEqual([before.trim()]);
  });

  test.each([
    "network_mode: 'container:big'",
    "network_mode: host, tty: True, entrypoint: sleep, command: 1000, stop_timeout: 0",
    "network_disabled: True",
    "links: ['secret:db'], mac_address: '02:42:AC:11:00:77'",
    "network_mode: inner, links: ['big:db'], hostname: linked",
    "network_mode: inner, networks: [{inner: [{links: ['big:db']}]}]",
  ])("a container with %s is then left alone", async (settings) => {
    const [first, second] = await runner.all(
      `a: {${container("mode", settings)}}\nb: {${container("mode", settings)}}`,
    );
    expect(first).toMatchObject({ result: true, changes: { container_id: {} } });
    expect([first.warnings, second.result, second.changes]).toEqual([undefined, true, {}]);
  });

  test("links take effect on the network that network_mode names", async () => {
    await runner.one(container("mode", "network_mode: inner, links: ['big:other']"));
    expect(await host.exec(inspect("mode", "{{.NetworkSettings.Networks.inner.Links}}"))).toBe("[big:other]\n");
  });

  test("a container is replaced when the one that it links to has been", async () => {
    const state = container("linker", "links: ['target:db']");
    await host.exec(`docker run -d --name target box:1; docker run -d --name linker --link target:db box:1
      ${gone("target")}; docker run -d --name target box:1`);
    expect((await runner.one(state)).changes.container.HostConfig.Links).toEqual({ old: [], new: ["target:db"] });
    await host.exec("docker restart linker; docker rm -f linker target");
  });

  test("a connection that failed is not taken for one that was made", async () => {
    const at = (address) => container("late", `networks: [{inner: [{ipv4_address: ${address}}]}]`);
    await host.exec("docker run -d --name late box:1; ! docker network connect --ip 10.9.0.5 inner late");
    expect(await runner.one(at("10.9.0.5"))).toMatchObject({
      result: false,
      comment: expect.stringContaining("Address already in use"),
    });
    expect((await runner.one(at("10.9.0.77"))).result).toBe(true);
    expect(await host.exec(`${inspect("late", ADDRESSES)}; ${gone("late")}`)).toBe("inner=10.9.0.77 \n");
  });

  test("a network that is made again keeps its containers and their addresses", async () => {
    const { changes } = await runner.one("docker_network.present: [name: inner, subnet: 10.9.0.0/23]");
    expect(changes).toMatchObject({ recreated: true, reconnected: expect.arrayContaining(["big", "mode"]) });
    expect((await runner.one(container("big", MANY_SETTINGS))).changes).toEqual({});
    expect((await runner.one("docker_network.absent: [name: inner]")).changes).toMatchObject({ removed: true });
  });

  test("a container's missing image is pulled, once docker.login has used the pillar's account", async () => {
    expect(await runner.call("docker.login")).toEqual({ retcode: 0, Errors: [], Results: { "127.0.0.1:5000": true } });
    await host.exec(`docker tag box:1 ${REMOTE}; docker push -q ${REMOTE}; docker rmi ${REMOTE}`);
    const state = `docker_container.running: [name: pulled, image: '${REMOTE}']`;
    expect(await runner.one(state, true)).toMatchObject({ result: null });
    expect(await runner.call("docker.resolve_image_id", [REMOTE])).toBe(false);
    expect(await runner.one(state)).toMatchObject({ result: true, changes: { image: { retcode: 0 } } });
    expect(await watching(`docker_image.present: [name: '${REMOTE}']`)).toMatchObject({
      comment: expect.stringContaining("was pulled, but there were no changes"),
    });
    expect(runner.commands.join("\n")).not.toContain("esame");
  });

  test("run gives the output and the exit code", async () => {
    const state = "docker_container.run: [name: once, image: 'box:1', command: [sh, -c, 'echo hi; exit 3'], rm: True]";
    expect(await runner.one(state)).toMatchObject({ result: false, changes: { Logs: "hi\n", ExitCode: 3 } });
    expect(await runner.call("docker.exists", ["once"])).toBe(false);
  });

  test("a volume gets its options, which the changes hide", async () => {
    const state = "docker_volume.present: [name: fast, driver_opts: [type: tmpfs, device: tmpfs]]";
    expect((await runner.one(state)).changes.created).toMatchObject({ Name: "fast", Options: { type: "**********" } });
    expect((await runner.call("docker.inspect_volume", ["fast"])).Options).toEqual({ type: "tmpfs", device: "tmpfs" });
    expect((await runner.one(state)).changes).toEqual({});
  });

  test.each([
    ["docker.list_containers", [], ["big", "mode", "pulled", "secret"]],
    ["docker.list_tags", [], expect.arrayContaining(["box:1"])],
    ["docker.version", [], expect.objectContaining({ ApiVersionInfo: [1, expect.any(Number)] })],
    ["docker.start", ["web"], { result: true, state: { old: "stopped", new: "running" } }],
    ["docker.restart", ["web", 0], { result: true, restarted: true, state: { old: "running", new: "running" } }],
    ["docker.rm", ["web", true], [expect.any(String)]],
    ["docker.state", ["web"], expect.stringContaining("No such container")],
  ])("%s %j", async (name, args, want) => {
    expect(await runner.call(name, args)).toEqual(want);
  });

  test("a daemon that does not answer is an error, which a dry run allows for", async () => {
    await host.exec("mv /run/docker.sock /run/moved.sock");
    expect(await runner.one("docker_container.absent: [name: x]")).toMatchObject({ result: false });
    expect(await runner.one(container("xy", "tty: True"), true)).toMatchObject({
      result: null,
      warnings: [expect.any(String)],
    });
  });
});
