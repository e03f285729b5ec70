/**
 * The functions that do their work on Salt's master when pillar calls them, and so here on the machine that renders it.
 * They take the place of the functions of the same names that act on a host.
 */
import type { ExecutionFunction } from "../../api.ts";

const FILES: [names: string, load: () => Promise<{ functions: ExecutionFunction[] }>][] = [
  ["cmd.run cmd.shell cmd.run_stdout cmd.run_stderr cmd.retcode cmd.run_all", () => import("./cmd.ts")],
  ["cp.get_url cp.get_file_str", () => import("./cp.ts")],
  ["dig.A dig.AAAA dnsutil.A dnsutil.AAAA", () => import("./dns.ts")],
  ["environ.get environ.has_value", () => import("./environ.ts")],
  [
    "file.file_exists file.directory_exists file.read file.readdir file.contains file.get_hash",
    () => import("./files.ts"),
  ],
  ["http.query", () => import("./http.ts")],
  ["saltutil.runner", () => import("./runner.ts")],
];

const LOADERS = new Map(FILES.flatMap(([names, load]) => names.split(" ").map((name) => [name, load] as const)));

export const runsOnMaster = (name: string): boolean => LOADERS.has(name);

export async function masterFunction(name: string): Promise<ExecutionFunction | undefined> {
  return (await LOADERS.get(name)?.())?.functions.find((one) => one.name === name);
}

/** Finds a call that reads a file of the master, in the text of a template. */
export const READS_MASTER_FILE =
  /\b(file\W{1,4}(\w+_exists|read|contains|get_hash)|cp\W{1,4}get_(url|file_str)|ca_bundle)/;
