/** Modules, sites and pieces of configuration, which Debian's Apache switches on with symlinks. */
import { capitalize } from "es-toolkit";
import {
  ACTS,
  changing,
  type Command,
  defineFunction,
  defineState,
  Dict,
  type ExecutionFunction,
  type FactReader,
  fail,
  pathFact,
  proberOf,
  READS,
  reasonOf,
  runNow,
  sh,
  type StateFunction,
  text,
  unchanged,
  z,
} from "../api.ts";
import { exists, type PathFact } from "../shared/file/facts.ts";
import { asUser, Fault, orFault, runas } from "../shared/programs.ts";

/** `short` is the word in the names of Debian's commands, as in a2enmod. */
const KINDS = [
  { noun: "module", short: "mod", folder: "/etc/apache2/mods-enabled" },
  { noun: "site", short: "site", folder: "/etc/apache2/sites-enabled" },
  { noun: "conf", short: "conf", folder: "/etc/apache2/conf-enabled" },
] as const;
type Kind = (typeof KINDS)[number];

function linkNames({ short }: Kind, name: string): string[] {
  if (name.endsWith(".conf") || (short === "mod" && name.endsWith(".load"))) return [name];
  if (short === "mod") return [`${name}.load`];
  return short === "site" && name === "default" ? ["default.conf", "000-default.conf"] : [`${name}.conf`];
}

async function linksOf(kind: Kind, name: string, host: FactReader): Promise<PathFact[]> {
  const paths = [".", ...linkNames(kind, name)].map((file) => `${kind.folder}/${file}`);
  const [folder, ...links] = await Promise.all(paths.map((path) => host.read(pathFact(path))));
  return folder?.kind === "directory" ? links : fail(`The host has no ${kind.folder}. Install Debian's apache2.`);
}

async function isEnabled(kind: Kind, name: string, host: FactReader): Promise<boolean> {
  if ((await linksOf(kind, name, host)).some((at) => at.link && at.kind === "file")) return true;
  // With a threaded MPM, a2enmod enables cgid when it is asked for cgi.
  const isCgi = kind.short === "mod" && name === "cgi";
  return isCgi && (await isEnabled(kind, "cgid", host)) && !(await isEnabled(kind, "mpm_prefork", host));
}

const isDisabled = async (kind: Kind, name: string, host: FactReader): Promise<boolean> =>
  !(await linksOf(kind, name, host)).some(exists);

const DIRECTIONS = [
  { verb: "enable", prefix: "a2en", isDone: isEnabled },
  { verb: "disable", prefix: "a2dis", isDone: isDisabled },
] as const;
type Direction = (typeof DIRECTIONS)[number];

/** These commands give some of their reasons on stdout. */
const switching = (program: string, name: string, user?: string | null): Command =>
  asUser(user, sh`${program} -- ${name} >&2`);

function stateOf(kind: Kind, { verb, prefix, isDone }: Direction): StateFunction {
  return defineState(`apache_${kind.noun}.${verb}d`, {
    summary: `${capitalize(verb)}s an Apache ${kind.noun} with Debian's ${prefix}${kind.short}. Apache is not reloaded.`,
    args: z.object({ name: text.describe(`The ${kind.noun}.`), runas }),
    probe: ({ name }, host) => orFault(isDone(kind, name, host)),
    plan({ name, runas: user }, found) {
      const changes = Dict.of(verb === "enable" ? { old: null, new: name } : { old: name, new: null });
      const comment = `Apache ${kind.noun} ${name} is set to be ${verb}d.`;
      if (found instanceof Fault) return found.pending(comment, changes);
      if (found) return unchanged(`${name} already ${verb}d.`);
      return changing({
        action: { run: switching(prefix + kind.short, name, user) },
        preview: { comment, changes },
        success: { comment: "", changes },
        failure: (reply) => ({ comment: `Failed to ${verb} ${name} Apache ${kind.noun} (${reasonOf(reply)})` }),
      });
    },
  });
}

function functionsOf(kind: Kind): ExecutionFunction[] {
  const { noun, short } = kind;
  const named = { [short]: text.describe(`The ${noun}.`) };
  const title = capitalize(short);
  return [
    defineFunction(`apache.check_${short}_enabled`, {
      ...READS,
      summary: `Whether an Apache ${noun} is enabled.`,
      args: z.object(named),
      async run(args, context) {
        // A template may ask before Apache is installed.
        const host = proberOf(context);
        return exists(await host.read(pathFact(kind.folder))) && isEnabled(kind, args[short]!, host);
      },
    }),
    ...DIRECTIONS.map(({ verb, prefix }) =>
      defineFunction(`apache.${prefix}${short}`, {
        ...ACTS,
        summary: `${capitalize(verb)}s an Apache ${noun}.`,
        args: z.object(named),
        async run(args, context) {
          const name = args[short]!;
          await runNow(switching(prefix + short, name), context);
          const heading = `Apache2 ${capitalize(verb)} ${title}`;
          return Dict.of({ Name: heading, [title]: name, Status: `${title} ${name} ${verb}d` });
        },
      }),
    ),
  ];
}

export const switchStates = KINDS.flatMap((kind) => DIRECTIONS.map((direction) => stateOf(kind, direction)));
export const switchFunctions = KINDS.flatMap(functionsOf);
