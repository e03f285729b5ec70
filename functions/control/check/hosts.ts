import { once } from "es-toolkit";
import type { HostSession, Revision } from "../../engine/context.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { dictFromPlain } from "../../language/values/plain.ts";
import { assignedGrainsOf } from "../../hosts/kept-values.ts";
import { dictFromStored, toStoredJson } from "../../language/values/stored-json.ts";
import { Dict } from "../../language/values/value.ts";
import { distributionGrains } from "../../modules/grains/distribution.ts";
import { resolverOf } from "../../modules/grains/network.ts";
import { PYTHON_VERSION, SALT_VERSION } from "../../modules/grains/salt-version.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import { OWN_SECRETS, type Secrets } from "../../ports/secrets.ts";
import type { RosterEntry } from "../../project/roster/entry.ts";
import { Vault } from "../../project/vault.ts";

export const NEEDS_HOST = "needs-host";
export const ASSUMED_SYSTEM = "Debian 12 on x86_64";

const ASSUMED_OS_RELEASE = 'ID=debian\nNAME="Debian GNU/Linux"\nVERSION_ID="12"\nVERSION_CODENAME=bookworm\n';

/** What is known of a host without asking it. */
export interface KnownHost {
  id: string;
  /** The detected grains, which are absent if they were never detected. */
  grains?: Dict;
  assignedGrains?: Dict;
  assignedPillar?: Dict;
  options?: Dict;
  /** Set for a VM that does not exist, and stands for the next one of a profile. */
  nextOf?: {
    profile: string;
    /** The os-release of its image, if that is a public one. */
    osRelease?: string;
    /** Whether some of its values are made up, because only a request or the image can give them. */
    isGuessed: boolean;
  };
}

/** Lists the roster's hosts with the grains last seen at their addresses, then the provisioned VMs. */
export function knownHosts(
  roster: readonly RosterEntry[],
  stored: readonly HostRecord[],
  secrets: Secrets,
): Promise<KnownHost[]> {
  const records = new Map(stored.map((record) => [record.id, record]));
  const listed = roster.map(async ({ id, login, grains, options }): Promise<KnownHost> => {
    const record = records.get(id);
    if (record?.address !== login.address || record.port !== login.port) return { id, assignedGrains: grains, options };
    return { ...(await recordedHost({ ...record, assignedGrains: toStoredJson(grains) }, secrets)), options };
  });
  const provisioned = stored
    .filter(({ source, status }) => source === "provision" && status === "ready")
    .map((record) => recordedHost(record, secrets));
  return Promise.all([...listed, ...provisioned]);
}

export async function recordedHost(record: HostRecord, secrets: Secrets): Promise<KnownHost> {
  const vault = once(() => Vault.load(secrets));
  return {
    id: record.id,
    grains: record.grains === undefined ? undefined : dictFromStored(record.grains),
    assignedGrains: await assignedGrainsOf(record, vault),
    assignedPillar: record.sealedPillar && dictFromStored((await vault()).open(record.sealedPillar)),
  };
}

/** Makes a session in which every attempt to reach the host is a `needs-host` mistake. */
export function sessionWithoutHost(host: KnownHost, revision: Revision, secrets: Secrets): HostSession {
  const refuse = (): Promise<never> =>
    Promise.reject(new DiagnosticError({ code: NEEDS_HOST, cause: "This needs the host." }));
  return {
    id: host.id,
    jobId: "",
    attempt: 1,
    revision: { ...revision, options: new Dict([...revision.options, ...(host.options ?? [])]) },
    knownGrains: new Dict([...assumedSlowGrains(), ...(host.grains ?? assumedGrains(host))]),
    assignedGrains: host.assignedGrains ?? new Dict(),
    assignedPillar: host.assignedPillar ?? new Dict(),
    signal: new AbortController().signal,
    log() {},
    shell: refuse,
    readMine: refuse,
    keeper: { setGrain: refuse, setMine: refuse, sentMine: async () => new Dict() },
    schedules: { call: refuse, adoptPillar: refuse },
    gpgKey: () => secrets.read(OWN_SECRETS.gpgKey),
  };
}

/** Makes up the grains that are slow to detect. A host's record has them only if its last run read them. */
function assumedSlowGrains(): Dict {
  return dictFromPlain({
    ip_interfaces: { lo: ["127.0.0.1", "::1"], eth0: ["192.0.2.1"] },
    ip4_interfaces: { lo: ["127.0.0.1"], eth0: ["192.0.2.1"] },
    ip6_interfaces: { lo: ["::1"], eth0: [] },
    hwaddr_interfaces: { lo: "00:00:00:00:00:00", eth0: "00:00:5e:00:53:01" },
    ip_gw: true,
    ip4_gw: "192.0.2.254",
    ip6_gw: false,
    dns: resolverOf("nameserver 192.0.2.254"),
    fqdn_ip4: ["192.0.2.1"],
    ...Object.fromEntries(
      ["fqdn_ip6", "fqdns", "cpu_flags", "kernelparams", "disks", "ssds", "gpus"].map((name) => [name, []]),
    ),
    ...Object.fromEntries(
      ["efi", "efi-secure-boot", "transactional", "zfs_support", "zfs_feature_flags"].map((name) => [name, false]),
    ),
    ...Object.fromEntries(
      ["biosversion", "manufacturer", "productname", "serialnumber", "uuid"].map((name) => [name, "Unknown"]),
    ),
    swap_total: 0,
    num_gpus: 0,
    locale_info: { defaultlanguage: "en_US", defaultencoding: "UTF-8", detectedencoding: "utf-8", timezone: "UTC" },
    path: "/usr/sbin:/usr/bin",
    systempath: ["/usr/sbin", "/usr/bin"],
    systemd: { version: "252", features: "" },
  });
}

function assumedGrains({ id, nextOf }: KnownHost): Dict {
  const [host, ...domain] = id.split(".");
  return dictFromPlain({
    ...distributionGrains(nextOf?.osRelease ?? ASSUMED_OS_RELEASE, "Linux"),
    server_id: 1,
    osarch: "amd64",
    kernel: "Linux",
    kernelrelease: "6.1.0",
    kernelversion: "#1",
    cpuarch: "x86_64",
    cpu_model: "Unknown",
    num_cpus: 2,
    mem_total: 2048,
    virtual: "kvm",
    init: "systemd",
    machine_id: "0".repeat(32),
    nodename: host,
    localhost: host,
    fqdn: id,
    host,
    domain: domain.join("."),
    ipv4: ["127.0.0.1", "192.0.2.1"],
    ipv6: ["::1"],
    username: "root",
    uid: 0,
    groupname: "root",
    gid: 0,
    shell: "/bin/bash",
    ps: "ps -efHww",
    master: "salt",
    saltversion: SALT_VERSION.join("."),
    saltversioninfo: SALT_VERSION,
    pythonversion: PYTHON_VERSION,
  });
}
