/**
 * The roster: the hosts that the user lists, and how to log in to each. Start at `readRoster`. `flat.ts`, `ansible.ts`,
 * `gce.ts` and `ssh-config.ts` each read one format into the keys that `entry.ts` declares. `route.ts` then works out
 * the address and the jump hosts, with the help of `~/.ssh/config`.
 */

import { existsSync } from "node:fs";
import { isIP } from "node:net";
import { join } from "node:path";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { collectMistakes, validate } from "../../errors/validate.ts";
import { flagOption } from "../../language/sls/options.ts";
import type { Problems } from "../../language/sls/problems.ts";
import { refusedSettings } from "../../language/sls/settings/refusals.ts";
import { toPlain } from "../../language/values/plain.ts";
import { str } from "../../language/values/repr.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import type { Compute } from "../../ports/compute.ts";
import { resolvePath, shownPath } from "../config-files.ts";
import type { Config } from "../config.ts";
import { AGENT, isSecretName } from "../credentials.ts";
import { listAnsible } from "./ansible.ts";
import {
  ADDRESS,
  type ListedHost,
  type Listing,
  type LocalLogin,
  type Roster,
  type RosterEntry,
  rosterKeys,
} from "./entry.ts";
import { listFlat } from "./flat.ts";
import { listGce } from "./gce.ts";
import { routeTo } from "./route.ts";
import { SshConfigFile } from "./ssh-config.ts";

/** What the command line adds to the roster. */
export interface RosterChoice {
  /** Defaults from flags, under the names of roster keys. */
  defaults?: Dict;
  /** A glob target, which may instead be `[USER@]HOST` for a host that is not listed. */
  target?: string;
  alwaysPreFlight?: boolean;
  deploysKey?: boolean;
  /** Lists the VMs of a `gce` roster. A command that contacts nothing leaves this out, and gets no hosts from one. */
  compute?: Compute;
  /** Collects the refused settings of the hosts, which are otherwise thrown. */
  refusals?: Problems;
}

const MAX_ID_LENGTH = 255;

/** The `ssh_*` settings of `master` that give a roster key its default. */
const MASTER_DEFAULTS = [
  "user",
  "port",
  "passwd",
  "priv",
  "priv_passwd",
  "sudo",
  "sudo_user",
  "timeout",
  "identities_only",
  "remote_port_forwards",
];

/** Reads the roster. Gives `undefined` when there is no roster file and the target names no host by itself. */
export async function readRoster(config: Config, choice: RosterChoice = {}): Promise<Roster | undefined> {
  const sshConfig = new SshConfigFile(config.sshConfigFile);
  const listing = hasRosterFile(config) ? await listHosts(config, choice) : undefined;
  const hosts = withNamedHost(listing?.hosts, choice.target);
  if (!hosts) return undefined;

  // As in Salt, an entry beats `roster_defaults`, which beats the flags, which beat the `ssh_*` settings.
  const master = config.master.entries;
  const defaults = [
    ...MASTER_DEFAULTS.map((name): [Value, Value] => [name, master.get(`ssh_${name}`) ?? null]),
    ...Dict.of({ ssh_options: master.get("ssh_options") }),
    ...(choice.defaults ?? []),
    ...(config.rosterFormat === "sshconfig" ? [] : mappingAt(master, "roster_defaults")),
  ];
  const entries = collectMistakes(hosts, (host) => {
    const keys = new Dict([...defaults, ...host.keys].filter(([, value]) => value !== null));
    try {
      return entryOf({ ...host, keys }, config, sshConfig, choice);
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      throw new DiagnosticError(error.diagnostics.map((found) => ({ at: host.positionOf(), ...found })));
    }
  });
  return { entries, groups: listing?.groups ?? new Map() };
}

/** Throws if a roster that the user named is missing, because with no roster a host's ID is taken for its address. */
function hasRosterFile({ rosterFile, folder }: Config): boolean {
  if (existsSync(rosterFile)) return true;
  if (rosterFile === join(folder, "roster")) return false;
  throw new DiagnosticError({ code: "no-roster", cause: `The roster ${shownPath(rosterFile)} does not exist.` });
}

async function listHosts({ rosterFormat, rosterFile, options }: Config, { compute }: RosterChoice): Promise<Listing> {
  if (rosterFormat === "gce") return listGce(rosterFile, options, compute);
  if (rosterFormat === "ansible") return listAnsible(rosterFile);
  return rosterFormat === "sshconfig" ? new SshConfigFile(rosterFile).list() : listFlat(rosterFile, options);
}

/** Gives the ID under which a `[USER@]HOST` target runs. Any other target is left whole. */
export function hostNamedBy(target: string): string {
  const host = target.replace(/^[^\s*?[]+@/, "");
  return ADDRESS.test(host) ? host : target;
}

/**
 * Adds the host that a `[USER@]HOST` target names. Beside a roster, a bare name is never taken for an address: it is
 * more likely a typo, and might resolve to anything.
 */
function withNamedHost(listed: ListedHost[] | undefined, target: string | undefined): ListedHost[] | undefined {
  if (target === undefined || !ADDRESS.test(hostNamedBy(target))) return listed;
  const id = hostNamedBy(target);
  const user = id === target ? undefined : target.slice(0, -id.length - 1);
  if (listed && user === undefined && !isIP(id)) return listed;
  const known = listed?.find((host) => host.id === id);
  const keys = new Dict([...(known?.keys ?? []), ...Dict.of({ user })]);
  return [...(listed ?? []).filter((host) => host !== known), { positionOf: () => undefined, ...known, id, keys }];
}

function entryOf(host: ListedHost, config: Config, sshConfig: SshConfigFile, choice: RosterChoice): RosterEntry {
  const { id, keys } = host;
  if (id === "" || id.length > MAX_ID_LENGTH || /\p{Cc}/u.test(id)) {
    throw new DiagnosticError({
      code: "bad-roster",
      cause: `A host ID is 1 to ${MAX_ID_LENGTH} printable characters.`,
    });
  }
  const entry = validate(rosterKeys, toPlain(keys), { code: "bad-roster", name: `Host "${id}"`, ...host });
  const sshOptions = [...entry.ssh_options, ...(entry.identities_only ? ["IdentitiesOnly=yes"] : [])];
  const route = routeTo({ ...entry, host: entry.host ?? id }, sshOptions, sshConfig);
  route.local!.identityFiles.unshift(saltsOwnKey(config));
  const script = entry.ssh_pre_flight;
  const login: LocalLogin = {
    ...route,
    sudo: entry.sudo,
    sudoUser: entry.sudo_user,
    tty: entry.tty,
    timeoutSeconds: entry.timeout ?? route.timeoutSeconds,
    stateDir: entry.state_dir,
    priv:
      entry.priv === undefined || entry.priv === AGENT || isSecretName(entry.priv)
        ? entry.priv
        : resolvePath(entry.priv, config.folder),
    privPasswd: entry.priv_passwd,
    passwd: entry.passwd,
    remoteForwards: entry.remote_port_forwards,
    umask: entry.cmd_umask,
    path: entry.set_path,
    preHook: entry.ssh_pre_hook,
    preFlight:
      script === undefined
        ? undefined
        : {
            script: resolvePath(script, config.folder),
            args: entry.ssh_pre_flight_args,
            always: choice.alwaysPreFlight || flagOption(config.options, "ssh_run_pre_flight"),
          },
    deploysKey: choice.deploysKey,
  };
  const master = config.master.entries;
  const refused = refusedSettings(mappingAt(keys, "minion_opts"), "host", () => host.positionOf("minion_opts"));
  if (choice.refusals) choice.refusals.add(...refused);
  else if (refused.length > 0) throw new DiagnosticError(refused);
  const options = new Dict([
    ...mappingAt(master, "ssh_minion_opts"),
    ...mappingAt(keys, "minion_opts"),
    ...Dict.of({ mine_functions: keys.get("mine_functions") }),
  ]);
  const grains = new Dict([
    ...mappingAt(master, "ssh_grains"),
    ...mappingAt(options, "grains"),
    ...mappingAt(keys, "grains"),
  ]);
  return { id, login, grains, options, at: host.positionOf() };
}

/** Finds the key that salt-ssh made for itself, which its users' hosts already accept. */
function saltsOwnKey({ options, folder }: Config): string {
  const pkiDir = str(options.get("pki_dir") ?? "/etc/salt/pki/master");
  const candidates = [join(str(options.get("root_dir") ?? "/"), pkiDir), pkiDir].map((dir) =>
    resolvePath(join(dir, "ssh/salt-ssh.rsa"), folder),
  );
  return candidates.find((path) => existsSync(path)) ?? candidates[0]!;
}

function mappingAt(settings: Dict, name: string): Dict {
  const value = settings.get(name) ?? new Dict();
  if (value instanceof Dict) return value;
  throw new DiagnosticError({ code: "bad-config", cause: `"${name}" must be a mapping.` });
}
