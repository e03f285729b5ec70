import { execFile } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { isEqual, sum } from "es-toolkit";
import { digestOf } from "../../functions/engine/journal/recorded-reads.ts";
import { messageOf } from "../../functions/errors/diagnostic.ts";
import { sh } from "../../functions/ssh/command.ts";
import { BUILT_COMMAND, ROOT } from "../paths.ts";
import { type BenchHost, type Site, WORKLOAD } from "./site.ts";

export interface Work {
  hosts: readonly BenchHost[];
  /** Folders of states. The floor knows only the fifty. */
  states: readonly string[];
  /** The same work for Ansible, if it is not the fifty states. */
  playbook?: string;
}

export interface Run {
  seconds: number;
  /** How many states or tasks it reported as changed, on all hosts together. */
  changes: number;
}

export interface Tool {
  name: string;
  /** It takes seconds a run, and so gets fewer. */
  isPeer?: true;
  /** Times one whole process. Throws unless it reports success on every host. */
  run(work: Work): Promise<Run>;
}

const LONGEST_RUN_MILLISECONDS = 900_000;
/** Where Debian's `ansible-mitogen` puts it. */
const MITOGEN = "/usr/lib/python3/dist-packages/ansible_mitogen/plugins/strategy";

/** Node reads extra certificates as it starts. That can take longer than the rest of its start, and would pad the floor. */
export const PLAIN_START = { NODE_EXTRA_CA_CERTS: undefined };

const knownHost = ({ address, port, hostKey }: BenchHost): string => `[${address}]:${port} ${hostKey}\n`;

export async function timed(
  [program, ...words]: string[],
  { cwd, env }: { cwd?: string; env?: NodeJS.ProcessEnv } = {},
): Promise<{ seconds: number; output: string }> {
  const options = { cwd, env: { ...process.env, ...PLAIN_START, ...env } };
  const limits = { timeout: LONGEST_RUN_MILLISECONDS, maxBuffer: Infinity };
  const start = performance.now();
  const running = promisify(execFile)(program!, words, { ...options, ...limits });
  // So that a question fails the run, and does not hold it up.
  running.child.stdin!.end();
  const { stdout } = await running.catch((error: { stdout: string }) =>
    Promise.reject(new Error(`${messageOf(error)}${error.stdout.slice(-3000)}`)),
  );
  return { seconds: (performance.now() - start) / 1000, output: stdout };
}

export function floor({ keyFile }: Site): Tool {
  return {
    name: "the floor",
    async run({ hosts }) {
      const ports = hosts.map(({ port }) => String(port));
      const { seconds } = await timed([process.execPath, join(WORKLOAD, "floor.cjs"), keyFile, ...ports], {
        cwd: ROOT,
      });
      return { seconds, changes: 0 };
    },
  };
}

/** Runs one command through OpenSSH's own client. `input` is a command whose output it is given. */
export function sshCommand(site: Site, name: string, command: string, input = ":"): Tool {
  return {
    name,
    async run({ hosts: [host] }) {
      const known = site.write("known_hosts", knownHost(host!));
      const login = ["-F", "none", "-o", `UserKnownHostsFile=${known}`, "-i", site.keyFile, "-p", String(host!.port)];
      const words = [...login, `root@${host!.address}`, command];
      return { seconds: (await timed(["sh", "-c", `${input} | ssh "$@"`, "sh", ...words])).seconds, changes: 0 };
    },
  };
}

export function tarFloor(site: Site, folder: string): Tool {
  return sshCommand(site, "tar over ssh", "tar xf - -C /srv", sh`tar cf - -C ${folder} .`.text);
}

export function seaspray(site: Site, nodeFlags: string[] = []): Tool {
  return saltLike("Seaspray", [process.execPath, ...nodeFlags, BUILT_COMMAND, "-i"], () => ({}), site);
}

export function saltSsh(site: Site, program: string): Tool {
  // With `--no-host-keys`, the copy that a state run makes would still ask about the key, and wait for ever.
  const root = join(site.folder, "salt-root");
  let listed: readonly string[] | undefined;
  const settings = ({ hosts, states }: Work): object => {
    // For 20 seconds, Salt would go on with its list of the last tree's files.
    if (!isEqual(states, listed))
      rmSync(join(root, "var/cache/salt/master/file_lists"), { recursive: true, force: true });
    listed = states;
    return { root_dir: root, known_hosts_file: site.write("known_hosts", hosts.map(knownHost).join("")) };
  };
  return { ...saltLike("salt-ssh", [program], settings, site), isPeer: true };
}

/** Both are given the same roster and the same words. */
function saltLike(name: string, command: string[], settings: (work: Work) => object, site: Site): Tool {
  return {
    name,
    async run({ hosts, states }) {
      // New hosts may be given the ports of old ones, whose keys have been pinned.
      const project = `${name}-${digestOf(hosts[0]!.hostKey)}`;
      const logins = hosts.map(({ name: id, address, port }) => [
        id,
        { host: address, port, user: "root", priv: site.keyFile },
      ]);
      const folder = dirname(site.write(`${project}/roster`, Object.fromEntries(logins) as object));
      const roots = { file_roots: { base: states }, pillar_roots: { base: [] } };
      site.write(`${project}/master`, { ...roots, ...settings({ hosts, states }) });
      const flags = ["-c", folder, "--out=json", "--static"];
      const { seconds, output } = await timed([...command, ...flags, "*", "state.apply"], { cwd: folder });
      const returns = JSON.parse(output) as Record<string, Record<string, { result: boolean; changes: object }>>;
      const results = hosts.map((host) => Object.values(returns[host.name] ?? {}));
      if (!results.every((ofHost) => ofHost.length > 0 && ofHost.every(({ result }) => result)))
        throw new Error(`${name} failed: ${output.slice(0, 3000)}`);
      return { seconds, changes: results.flat().filter(({ changes }) => Object.keys(changes).length > 0).length };
    },
  };
}

/** Nothing unless Debian's `ansible-core` and `ansible-mitogen` are installed. */
export function mitogen(site: Site): Tool | undefined {
  if (!existsSync(MITOGEN)) return undefined;
  const env = {
    ANSIBLE_STRATEGY_PLUGINS: MITOGEN,
    ANSIBLE_STRATEGY: "mitogen_linear",
    ANSIBLE_HOST_KEY_CHECKING: "False",
    // Twenty Pythons that start on two cores can take longer than the usual 10 s.
    ANSIBLE_TIMEOUT: "120",
    ANSIBLE_HOME: join(site.folder, "ansible"),
    LC_ALL: "C.UTF-8",
  };
  return {
    name: "Ansible with Mitogen",
    isPeer: true,
    async run({ hosts, playbook = join(WORKLOAD, "playbook.yml") }) {
      const lines = hosts.map(({ name, address, port }) => `${name} ansible_host=${address} ansible_port=${port}\n`);
      const login = ["-u", "root", "--private-key", site.keyFile, "-e", "ansible_python_interpreter=/usr/bin/python3"];
      const fleet = ["-i", site.write("ansible/inventory", lines.join("")), "--forks", String(hosts.length)];
      const { seconds, output } = await timed(["ansible-playbook", ...login, ...fleet, playbook], { env });
      const recap = Array.from(output.matchAll(/ok=[1-9]\d* +changed=(\d+)/g), ([, changed]) => Number(changed));
      if (recap.length !== hosts.length) throw new Error(`Ansible left hosts out: ${output.slice(-3000)}`);
      return { seconds, changes: sum(recap) };
    },
  };
}
