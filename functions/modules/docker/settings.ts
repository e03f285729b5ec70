/** A container's arguments, and the fields of the Engine's that they set. */
import { mapValues } from "es-toolkit";
import { fail, isTruthy, truthy, type Value } from "../api.ts";
import {
  asAddress,
  asBinds,
  asBytes,
  asColonPairs,
  asDevices,
  asEnvironment,
  asHealthcheck,
  asInteger,
  asLabels,
  asLogConfig,
  asMapping,
  asPortBindings,
  asRestartPolicy,
  asText,
  asTexts,
  asUlimits,
  asWords,
  deviceLimits,
  form,
  portsOf,
} from "./forms.ts";
import type { Fields } from "./objects.ts";

type Setting = [field: string, read: (value: Value) => unknown, description: string];

const setOf = (keys: readonly string[]): Fields => Object.fromEntries(keys.map((key) => [key, {}]));

const CONFIG: Record<string, Setting> = {
  command: ["Cmd", asWords, "The command, as a line or as a list of words."],
  detach: ["AttachStdout", (value) => !isTruthy(value), "Leave its outputs unattached."],
  domainname: ["Domainname", asText, "Its domain."],
  entrypoint: ["Entrypoint", asWords, "What runs the command."],
  environment: ["Env", asEnvironment, "Its variables, as NAME=VALUE or as a mapping."],
  healthcheck: ["Healthcheck", asHealthcheck, "test, retries, and in nanoseconds interval, timeout and start_period."],
  hostname: ["Hostname", asText, "Its host name."],
  labels: ["Labels", asLabels, "Its labels."],
  mac_address: ["MacAddress", asText, "Its MAC address."],
  network_disabled: ["NetworkDisabled", isTruthy, "Give it no network."],
  ports: ["ExposedPorts", (value) => setOf(asTexts(value).flatMap(portsOf)), "Ports to expose, such as 53/udp."],
  stdin_open: ["OpenStdin", isTruthy, "Keep its input open."],
  stop_signal: ["StopSignal", asText, "The signal that stops it."],
  stop_timeout: ["StopTimeout", asInteger, "The seconds that it has to stop."],
  tty: ["Tty", isTruthy, "Give it a terminal."],
  user: ["User", asText, "The user that it runs as."],
  volumes: ["Volumes", (value) => setOf(asTexts(value)), "Paths that each get a volume."],
  working_dir: ["WorkingDir", asText, "Its working directory."],
};

const HOST_CONFIG: Record<string, Setting> = {
  auto_remove: ["AutoRemove", isTruthy, "Remove it when it exits."],
  binds: ["Binds", asBinds, "Mounts, as SOURCE:TARGET[:OPTIONS]."],
  blkio_weight: ["BlkioWeight", asInteger, "Its share of block I/O."],
  blkio_weight_device: ["BlkioWeightDevice", deviceLimits("Weight", asInteger), "Its shares, as DEVICE:WEIGHT."],
  cap_add: ["CapAdd", asTexts, "Capabilities to add."],
  cap_drop: ["CapDrop", asTexts, "Capabilities to drop."],
  cgroup_parent: ["CgroupParent", asText, "Its parent cgroup."],
  cgroupns: ["CgroupnsMode", asText, "Its cgroup namespace: host or private."],
  cpu_period: ["CpuPeriod", asInteger, "The scheduler's period, in microseconds."],
  cpu_quota: ["CpuQuota", asInteger, "Its microseconds of CPU in each period."],
  cpu_shares: ["CpuShares", asInteger, "Its share of CPU."],
  cpuset_cpus: ["CpusetCpus", asText, "The CPUs that it may use."],
  cpuset_mems: ["CpusetMems", asText, "The memory nodes that it may use."],
  device_cgroup_rules: ["DeviceCgroupRules", asTexts, "Rules for the devices that it may use."],
  device_read_bps: ["BlkioDeviceReadBps", deviceLimits("Rate", asBytes), "Limits, as DEVICE:BYTES."],
  device_read_iops: ["BlkioDeviceReadIOps", deviceLimits("Rate", asInteger), "Limits, as DEVICE:OPERATIONS."],
  device_write_bps: ["BlkioDeviceWriteBps", deviceLimits("Rate", asBytes), "Limits, as DEVICE:BYTES."],
  device_write_iops: ["BlkioDeviceWriteIOps", deviceLimits("Rate", asInteger), "Limits, as DEVICE:OPERATIONS."],
  devices: ["Devices", asDevices, "The host's devices that it gets, as PATH[:TARGET[:PERMISSIONS]]."],
  dns: ["Dns", (value) => asTexts(value).map(asAddress), "Its name servers."],
  dns_opt: ["DnsOptions", asTexts, "Its resolver's options."],
  dns_search: ["DnsSearch", asTexts, "Its search domains."],
  extra_hosts: ["ExtraHosts", asColonPairs, "Entries for its /etc/hosts, as NAME:ADDRESS."],
  group_add: ["GroupAdd", asTexts, "Further groups for its user."],
  init: ["Init", isTruthy, "Run Docker's init as its first process."],
  ipc_mode: ["IpcMode", asText, "Its IPC namespace."],
  links: ["Links", asColonPairs, "Links to other containers, as NAME:ALIAS."],
  log_config: ["LogConfig", asLogConfig, "Its log driver as Type, and that driver's options as Config."],
  mem_limit: ["Memory", asBytes, "Its limit on memory, such as 512m."],
  mem_reservation: ["MemoryReservation", asBytes, "Its soft limit on memory."],
  mem_swappiness: ["MemorySwappiness", asInteger, "Its swappiness."],
  memswap_limit: ["MemorySwap", asBytes, "Its limit on memory and swap together."],
  nano_cpus: ["NanoCpus", asInteger, "Its limit on CPU, in billionths of one."],
  network_mode: ["NetworkMode", asText, "bridge, host, none, container:NAME, or a network."],
  oom_kill_disable: ["OomKillDisable", isTruthy, "Keep the OOM killer from it."],
  oom_score_adj: ["OomScoreAdj", asInteger, "How readily the OOM killer picks it."],
  pid_mode: ["PidMode", asText, "Its PID namespace."],
  pids_limit: ["PidsLimit", asInteger, "Its limit on processes."],
  port_bindings: ["PortBindings", asPortBindings, "Ports to publish, as [[ADDRESS:]HOST_PORT:]PORT."],
  privileged: ["Privileged", isTruthy, "Give it all capabilities and devices."],
  publish_all_ports: ["PublishAllPorts", isTruthy, "Publish every exposed port."],
  read_only: ["ReadonlyRootfs", isTruthy, "Make its root file system read-only."],
  restart_policy: ["RestartPolicy", asRestartPolicy, "no, always, unless-stopped or on-failure[:TRIES]."],
  runtime: ["Runtime", asText, "Its runtime."],
  security_opt: ["SecurityOpt", asTexts, "Security options."],
  shm_size: ["ShmSize", asBytes, "The size of its /dev/shm."],
  storage_opt: ["StorageOpt", (value) => asMapping(value), "The storage driver's options."],
  sysctls: ["Sysctls", (value) => asMapping(value), "Its kernel settings."],
  tmpfs: ["Tmpfs", (value) => asMapping(value, ":", ""), "Paths that each get a tmpfs, with its options."],
  ulimits: ["Ulimits", asUlimits, "Its limits, as NAME=SOFT[:HARD]."],
  userns_mode: ["UsernsMode", asText, "Its user namespace."],
  uts_mode: ["UTSMode", asText, "Its UTS namespace."],
  volume_driver: ["VolumeDriver", asText, "The driver of its volumes."],
  volumes_from: ["VolumesFrom", asTexts, "Containers whose volumes it shares."],
};

const SETTINGS = { ...CONFIG, ...HOST_CONFIG };

const ALIASES: Record<string, string> = {
  cmd: "command",
  cpuset: "cpuset_cpus",
  dns_option: "dns_opt",
  env: "environment",
  expose: "ports",
  interactive: "stdin_open",
  ipc: "ipc_mode",
  label: "labels",
  memory: "mem_limit",
  memory_swap: "memswap_limit",
  publish: "port_bindings",
  publish_all: "publish_all_ports",
  restart: "restart_policy",
  rm: "auto_remove",
  security_opts: "security_opt",
  sysctl: "sysctls",
  ulimit: "ulimits",
  user_ns_mode: "userns_mode",
  volume: "volumes",
  workdir: "working_dir",
};

/** What Salt or its library takes, and we neither set nor compare. */
export const UNSUPPORTED_SETTINGS =
  `skip_translate host_config networking_config mounts device_requests platform use_config_proxy lxc_conf isolation
  init_path kernel_memory cpu_group cpu_count cpu_percent cpu_rt_period cpu_rt_runtime`.split(/\s+/);

export const clientOptions = {
  ignore_collisions: truthy.default(false).describe("Allow an argument together with its alias, which then loses."),
  validate_ip_addrs: truthy.optional().describe("Accepted. Addresses are always checked."),
};

export const clientTimeout = form(asInteger).describe("Accepted. A pull or a start may take as long as it needs.");

export const settingArguments = {
  ...mapValues(SETTINGS, ([, read, description]) => form(read).describe(description)),
  log_driver: form(asText).describe("Its log driver."),
  log_opt: form((value) => asMapping(value)).describe("The log driver's options."),
  ...mapValues(ALIASES, (name) => form(SETTINGS[name]![1]).describe(`The same as ${name}.`)),
  ...clientOptions,
  client_timeout: clientTimeout,
};

/** Gives an argument that may also be written under an alias. */
export function givenAs(args: Fields, name: string, ...aliases: string[]): unknown {
  const written = [name, ...aliases].filter((key) => args[key] !== undefined);
  if (written.length > 1 && !args["ignore_collisions"])
    fail(`'${written[1]}' is an alias for '${name}', they cannot both be used`);
  return args[written[0] ?? name];
}

/** Every field that an argument can set. Those that are not set are undefined. */
export interface Settings {
  Config: Fields;
  HostConfig: Fields;
}

export function settingsOf(args: Fields): Settings {
  const aliasesOf = (name: string): string[] => Object.keys(ALIASES).filter((alias) => ALIASES[alias] === name);
  const fieldsOf = (table: Record<string, Setting>): Fields =>
    Object.fromEntries(
      Object.entries(table).map(([name, [field]]) => [field, givenAs(args, name, ...aliasesOf(name))]),
    );
  const [Config, HostConfig] = [fieldsOf(CONFIG), fieldsOf(HOST_CONFIG)];
  const { log_driver: driver, log_opt: options } = args;
  if (driver ?? options) {
    if (HostConfig["LogConfig"]) fail("log_config cannot be used with log_driver or log_opt.");
    HostConfig["LogConfig"] = { Type: driver ?? "", Config: options ?? {} };
  }
  const published = Object.keys(HostConfig["PortBindings"] ?? {});
  Config["ExposedPorts"] = { ...(Config["ExposedPorts"] as Fields | undefined), ...setOf(published) };
  Config["AttachStdout"] ??= true;
  HostConfig["NetworkMode"] ??= "default";
  return { Config, HostConfig };
}
