/** The ways in which an image reaches a host, and what each reports. */
import { resolve } from "node:path/posix";
import { type Action, linesOf, sh, type z } from "../api.ts";
import type { Content } from "../shared/file/content.ts";
import type { Engine } from "./engine.ts";
import { asMapping, asRecord, form } from "./forms.ts";

/** Gives the first group of a pattern, from each line that matches it. */
export const matchesIn = (output: string, pattern: RegExp): string[] =>
  linesOf(output).flatMap((line) => pattern.exec(line)?.[1] ?? []);

export function pullReport(output: string, engine: Engine): object {
  const layers = {
    Already_Pulled: matchesIn(output, /^(\w+): Already exists/),
    Pulled: matchesIn(output, /^(\w+): Pull complete/),
  };
  const listed = Object.entries(layers).filter(([, ids]) => ids.length > 0);
  return {
    Time_Elapsed: engine.elapsed(),
    retcode: 0,
    Layers: listed.length > 0 ? Object.fromEntries(listed) : undefined,
    Status: matchesIn(output, /^Status: (.*)/)[0],
  };
}

export const buildOptions = form((value) => {
  const options = asRecord(value, ["cache", "rm", "buildargs"]);
  const isOn = (key: string): boolean => options.get(key) !== false;
  return { cache: isOn("cache"), rm: isOn("rm"), buildargs: asMapping(options.get("buildargs") ?? []) };
}).describe("For a build: cache, rm and buildargs.");

/** The docker command reads such variables itself, so they cannot carry a build's arguments. */
const isForCommand = (name: string): boolean =>
  !/^[A-Za-z_]\w*$/.test(name) || /^(?:PATH|HOME|DOCKER_.*|LD_.*)$/.test(name);

/** The values of the build's arguments travel on stdin, and reach the command in its environment. */
export function building(
  engine: Engine,
  image: string,
  {
    build: path,
    dockerfile,
    kwargs,
  }: { build: string; dockerfile?: string | null; kwargs?: z.output<typeof buildOptions> },
): Action {
  const buildArguments = Object.entries(kwargs?.buildargs ?? {});
  const isRemote = /^(?:\w+:\/\/|git@)/.test(path);
  const flags = [
    `--tag=${image}`,
    ...(kwargs?.cache === false ? ["--no-cache"] : []),
    ...(kwargs?.rm === false ? ["--rm=false"] : []),
    ...(dockerfile ? [`--file=${isRemote ? dockerfile : resolve("/", path, dockerfile)}`] : []),
    ...buildArguments.map(([name, value]) => `--build-arg=${isForCommand(name) ? `${name}=${value}` : name}`),
  ];
  const variables = buildArguments
    .filter(([name]) => !isForCommand(name))
    .map((pair) => sh`export ${pair.join("=")}`.text);
  const run = sh`(cd /; eval "$(cat)"; ${engine.command("build", "--quiet", ...flags, "--", path)})`;
  return { run, stdin: Buffer.from(variables.join("\n")) };
}

/** Loads an archive, and gives its image the wanted name, unless it has that already. */
export function loading(engine: Engine, image: string, content: Content): Action {
  const run = sh`said=$({ ${content.producer ?? sh`cat`}; } | ${engine.command("load", "--quiet")}) || exit
    set -f; set -- $(printf '%s\n' "$said" | sed -n 's/^Loaded image[ID ]*: //p')
    for loaded; do [ "$loaded" != ${image} ] || exit 0; done
    ids=$(${engine.command("image", "inspect", "--format={{.Id}}")} "$@" | sort -u); set -- $ids
    [ $# = 1 ] || { echo "The archive holds $# images, and none of them has that name." >&2; exit 1; }
    ${engine.command("tag")} "$1" ${image}`;
  return { run: sh`(${run})`, stdin: content.body() };
}
