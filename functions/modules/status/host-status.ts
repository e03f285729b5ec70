import { partition } from "es-toolkit";
import { matchesGlob } from "../../language/match/glob.ts";
import {
  askWithinLimit,
  type CallContext,
  type Command,
  defineFunction,
  Dict,
  dictFromPlain,
  type ExecutionFunction,
  fail,
  linesOf,
  READS,
  reasonOf,
  runNow,
  sh,
  str,
  type Value,
  z,
} from "../api.ts";

function reading(name: string, summary: string, command: Command, read: (lines: string[]) => Value): ExecutionFunction {
  return defineFunction(name, {
    ...READS,
    summary,
    args: z.object({}),
    run: async (_args, context: CallContext) => read(linesOf(await runNow(command, context))),
  });
}

const wordsOf = (line = ""): string[] => line.trim().split(/\s+/);

function uptimeOf([uptime, now, ...sessions]: string[]): Value {
  const seconds = Math.floor(Number(wordsOf(uptime)[0]));
  const since = Number(now) - seconds;
  return dictFromPlain({
    seconds,
    since_iso: new Date(since * 1000).toISOString().slice(0, 19),
    since_t: since,
    days: Math.floor(seconds / 86_400),
    time: `${Math.floor((seconds % 86_400) / 3600)}:${Math.floor((seconds % 3600) / 60)}`,
    users: sessions.length,
  });
}

/** Gives the mount points whose type of file system matches one of the globs. */
async function mountPoints(types: readonly string[], context: CallContext): Promise<string[]> {
  const mounts = linesOf(await runNow(sh`cat /proc/mounts`, context)).map(wordsOf);
  return mounts
    .filter(([, , type = ""]) => types.some((glob) => matchesGlob(glob, type)))
    .map(([, path = ""]) => path.replace(/\\([0-7]{3})/g, (_, code: string) => String.fromCharCode(parseInt(code, 8))));
}

export const hostStatusFunctions = [
  defineFunction("status.diskusage", {
    ...READS,
    summary: "The total and available bytes at some paths, or of the file systems of some types, or of all.",
    args: z.object({}),
    takesExtra: { args: true },
    async run(_args, context, { args }) {
      const [paths, types] = partition(args.length > 0 ? args.map((it) => str(it)) : ["*"], (it) => it.startsWith("/"));
      const all = [...new Set([...paths, ...(types.length > 0 ? await mountPoints(types, context) : [])])];
      if (all.length === 0) return new Dict();
      const reply = await askWithinLimit(
        context,
        { run: sh`stat -f -c '%S %a %b' -- ${all}` },
        "measure the file systems",
      );
      if (reply.code !== 0) fail(reasonOf(reply));
      const sizes = linesOf(reply.stdout).map((line) => wordsOf(line).map(BigInt) as [bigint, bigint, bigint]);
      return new Dict(
        sizes.map(([block, free, total], at) => [all[at]!, Dict.of({ available: free * block, total: total * block })]),
      );
    },
  }),
  reading(
    "status.uptime",
    "How long the host has been up.",
    sh`cat /proc/uptime && date +%s && { who 2>/dev/null || :; }`,
    uptimeOf,
  ),
  reading("status.loadavg", "The load averages.", sh`cat /proc/loadavg`, ([line]) => {
    return new Dict(["1-min", "5-min", "15-min"].map((name, index) => [name, Number(wordsOf(line)[index])]));
  }),
  reading("status.meminfo", "The fields of /proc/meminfo.", sh`cat /proc/meminfo`, (lines) => {
    return new Dict(
      lines.map(wordsOf).map(([name = "", value, unit]) => [name.replace(":", ""), Dict.of({ value, unit })]),
    );
  }),
  reading("status.cpuinfo", "The fields of /proc/cpuinfo, for the last processor.", sh`cat /proc/cpuinfo`, (lines) => {
    const fields = lines.filter((line) => line.includes(":")).map((line) => line.split(":").map((part) => part.trim()));
    return new Dict(fields.map(([name = "", value = ""]) => [name, name === "flags" ? wordsOf(value) : value]));
  }),
  reading("status.vmstats", "The fields of /proc/vmstat.", sh`cat /proc/vmstat`, (lines) => {
    return new Dict(
      lines.map(wordsOf).map(([name = "", value = ""]) => [name, /^-?\d+$/.test(value) ? BigInt(value) : value]),
    );
  }),
  reading("status.nproc", "The number of processors.", sh`grep -c ^processor /proc/cpuinfo`, ([count]) =>
    BigInt(Number(count) || 0),
  ),
  reading("status.version", "The kernel's version line.", sh`cat /proc/version`, ([line = ""]) => line),
];
