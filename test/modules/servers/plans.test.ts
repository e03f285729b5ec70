import { describe, expect, test } from "vitest";
import { dictFromPlain, fromPlain } from "../../../functions/language/values/plain.ts";
import { configText } from "../../../functions/modules/apache/directives.ts";
import { creationRequest, driftOf } from "../../../functions/modules/docker/drift.ts";
import { networkArguments, networkDrift, networkRequest } from "../../../functions/modules/docker/network-settings.ts";
import { running } from "../../../functions/modules/docker/running.ts";
import { settingsOf } from "../../../functions/modules/docker/settings.ts";
import { parseStatus, processesNamed } from "../../../functions/modules/supervisord/control.ts";

const parse = (schema, args) =>
  schema.safeParse(Object.fromEntries(dictFromPlain({ name: "it", image: "box", ...args })));
const settings = (args) => settingsOf(parse(running.args, args).data);
const published = (HostIp, HostPort) => ({ HostIp, HostPort });

describe("a container's arguments", () => {
  test.each([
    [
      { publish: "80-81:90-91/udp" },
      "PortBindings",
      { "90/udp": [published("", "80")], "91/udp": [published("", "81")] },
    ],
    [
      { port_bindings: ["[::1]:80:80", "10.0.0.1::80"] },
      "PortBindings",
      { "80/tcp": [published("::1", "80"), published("10.0.0.1", "")] },
    ],
    [
      { port_bindings: { 80: ["10.0.0.1", 81], 90: [91, 92] } },
      "PortBindings",
      { "80/tcp": [published("10.0.0.1", "81")], "90/tcp": [published("", "91"), published("", "92")] },
    ],
    [{ binds: { "/a": { bind: "/b", ro: true }, "/c": "/d" } }, "Binds", ["/a:/b:ro", "/c:/d:rw"]],
    [{ extra_hosts: "a:::1" }, "ExtraHosts", ["a:::1"]],
    [{ memory: "1.5G" }, "Memory", 1.5 * 2 ** 30],
    [{ restart: false }, "RestartPolicy", { Name: "no", MaximumRetryCount: 0 }],
    [{ ulimits: "memlock=-1" }, "Ulimits", [{ Name: "memlock", Soft: -1, Hard: -1 }]],
    [{ log_opt: ["tag=a=b"] }, "LogConfig", { Type: "", Config: { tag: "a=b" } }],
    [{ device_read_bps: "/dev/sda:1k" }, "BlkioDeviceReadBps", [{ Path: "/dev/sda", Rate: 1024 }]],
  ])("%j", (args, field, want) => {
    expect(settings(args).HostConfig[field]).toEqual(want);
  });

  test.each([
    [{ port_bindings: "1-2:3" }, "ranges differ"],
    [{ port_bindings: "host:1:2" }, "not an IP address"],
    [{ ports: 70_000 }, "not a port"],
    [{ environment: ["secret"] }, "has an item that is not KEY=VALUE"],
    [{ healthcheck: { every: 1 } }, '"every"'],
    [{ networks: [{ inner: [{ mac: "x" }] }] }, '"mac"'],
    [{ command: "echo 'a" }, "never closed"],
  ])("%j is refused", (args, reason) => {
    expect(parse(running.args, args).error.issues[0].message).toContain(reason);
  });
});

describe("a container's drift", () => {
  const image = { Config: { Cmd: ["serve"], Env: ["A=image"], User: "app" } };
  /** A container as the Engine makes it of these arguments, with whatever it adds or drops. */
  function made(args, hostConfig = {}) {
    const { HostConfig, ...Config } = JSON.parse(JSON.stringify(creationRequest("box", settings(args))));
    const Id = "0123456789abcdef";
    return {
      Id,
      Config: { ...image.Config, Hostname: Id.slice(0, 12), ...Config },
      HostConfig: { ...HostConfig, ...hostConfig },
    };
  }
  const logs = (Config) => ({ LogConfig: { Type: "json-file", Config } });

  test.each([
    [
      "a limit that the kernel lacks",
      { mem_limit: "1g" },
      made({ mem_limit: "1g" }, { Memory: 0, MemorySwap: -1 }),
      [],
    ],
    ["a limit that is new", { mem_limit: "1g" }, made({}), ["Memory"]],
    ["a limit changed by hand", { mem_limit: "1g" }, made({ mem_limit: "1g" }, { Memory: 5 }), ["Memory"]],
    ["the daemon's log options", { log_opt: "a=1" }, made({ log_opt: "a=1" }, logs({ a: "1", b: "2" })), []],
    ["a ulimit that was taken out", {}, made({ ulimits: "core=0" }), ["Ulimits"]],
    ["a switch that was taken out", {}, made({ privileged: true }), ["Privileged"]],
    [
      "the label of a privileged one",
      { privileged: true },
      made({ privileged: true }, { SecurityOpt: ["label=disable"] }),
      [],
    ],
    ["a variable that was taken out", {}, made({ env: ["A=image", "B=1"] }), ["Env"]],
    ["a user that was taken out", {}, made({ user: "root" }), ["User"]],
    ["the image's command under a new entrypoint", { entrypoint: "sh" }, made({ entrypoint: "sh" }), ["Cmd"]],
    ["another order of words", { command: "a b" }, made({ command: "b a" }), ["Cmd"]],
    [
      "another spelling",
      { cap_add: "kill,chown" },
      made({ cap_add: "CAP_CHOWN,CAP_KILL" }, { NetworkMode: "bridge" }),
      [],
    ],
    ["Salt's volumes for binds", { binds: "/a:/b" }, made({ binds: "/a:/b", volumes: "/b" }), []],
    ["a zero", { stop_timeout: 0 }, made({}), ["StopTimeout"]],
  ])("with %s", (_title, args, container, want) => {
    expect(Object.values(driftOf(settings(args), container, image)).flatMap((fields) => Object.keys(fields))).toEqual(
      want,
    );
  });
});

test.each([
  [{}, []],
  [{ subnet: "10.0.0.0/24" }, []],
  [{ ipam_pools: [{ subnet: "FD00:0::/64", gateway: "fd00::1" }] }, []],
  [{ subnet: "10.0.0.0/24", gateway: "10.0.0.9" }, ["IPAM"]],
  [{ internal: true, driver_opts: ["mtu=1"] }, ["Internal", "Options"]],
])("the drift of a network from %j", (args, want) => {
  const Config = [
    { Subnet: "10.0.0.0/24", Gateway: "10.0.0.1" },
    { Subnet: "fd00::/64", Gateway: "fd00::1/64" },
  ];
  const actual = { Driver: "bridge", Internal: false, Options: { own: "1" }, IPAM: { Driver: "default", Config } };
  expect(Object.keys(networkDrift(networkRequest(parse(networkArguments, args).data), actual))).toEqual(want);
});

test("Apache's configuration is laid out as Salt 3007.1 does it", () => {
  const Directory = [{ this: "/srv" }, { "Allow from": ["a", "b"] }];
  const config = [{ Listen: ["80", "81"] }, { VirtualHost: { this: "*:80", ServerName: ["a.b"], Directory } }];
  expect(configText(fromPlain(config))).toBe(
    "Listen 80\nListen 81\n\n<VirtualHost *:80>\nServerName a.b\n\n<Directory /srv>\nAllow from a\nAllow from b\n\n</Directory>\n\n</VirtualHost>\n",
  );
});

test.each([
  [{ Directory: { Order: "a" } }, '"this"'],
  [{ SSLEngine: true }, "in quotes"],
])("the Apache directive %j is refused", (entry, reason) => {
  expect(() => configText(fromPlain([entry]))).toThrow(reason);
});

test.each([
  ["web", ["web"]],
  ["web:*", ["web"]],
  ["web2:", ["web2:a", "web2:b"]],
  ["web2:b", ["web2:b"]],
  ["a", []],
])("supervisord's processes named %s", (name, want) => {
  const all = parseStatus("web   RUNNING   pid 1\nweb2:a  STOPPED   Not started\nweb2:b  STARTING  \n");
  expect(processesNamed(name, all).map((process) => process.name)).toEqual(want);
});

test("an old supervisorctl's complaint is not taken for a process", () => {
  expect(() => parseStatus("unix:///run/supervisor.sock no such file\n")).toThrow("no such file");
});
