import { anyValue, Dict, fail, type FactReader, isTruthy, oneOrMany, type Report, sh, str, text, z } from "../api.ts";
import { dnfOrYum } from "./dnf.ts";
import type { Survey } from "./packages.ts";
import { sentences } from "./reports.ts";
import type { Wanted } from "./targets.ts";
import { defineFlaggedFact } from "./tools.ts";

/** The `pkg_verify` of `pkg.installed`. */

const TYPES = { config: "c", doc: "d", ghost: "g", license: "l", readme: "r" };

const listOfWords = <Item extends z.ZodType<string, string>>(item: Item): z.ZodType<z.output<Item>[] | undefined> =>
  oneOrMany(text)
    .transform((lists) => lists.flatMap((list) => list.split(",")).map((word) => word.trim()))
    .pipe(z.array(item))
    .optional();

const settings = z.object({
  ignore_types: listOfWords(
    z.enum(Object.keys(TYPES) as (keyof typeof TYPES)[], `must be among ${Object.keys(TYPES).join(", ")}`),
  ).describe("With pkg_verify, the kinds of file that may differ, such as config."),
  verify_options: listOfWords(z.string().regex(/^no[a-z\d]+$/, "must be options of rpm -V, such as nomtime")).describe(
    "With pkg_verify, the checks to leave out, such as nomtime.",
  ),
});

export const verifyArguments = z.object({
  pkg_verify: anyValue
    .transform((given): unknown => {
      if (!Array.isArray(given)) return isTruthy(given) ? {} : undefined;
      return Object.fromEntries(given.flatMap((item) => (item instanceof Dict ? [...item] : [[str(item), null]])));
    })
    .pipe(z.strictObject(settings.shape, "may list only ignore_types and verify_options").optional())
    .optional()
    .describe("dnf: install a package again if its files were altered. True, or a list of the next two settings."),
  ...settings.shape,
});
type Arguments = z.output<typeof verifyArguments>;

/** The altered files of a package, each with the letter of its kind. rpm exits with 1 for them, and for an error too. */
const alteredFact = defineFlaggedFact<[kind: string, path: string][]>(([name = "", ...options]) => ({
  describe: () => `verify ${name}`,
  ask: () => sh`said=$(LC_ALL=C rpm -V ${options} -- ${name}) || [ -n "$said" ] && printf '%s\n' "$said"`,
  parse(output) {
    const lines = output.toString().matchAll(/^(?:missing|[\w.?]{8,9}) +(?:([a-z]) )?(\/.*)$/gm);
    return [Array.from(lines, ([, kind = "", path = ""]): [string, string] => [kind, path])];
  },
}));

async function alteredFiles(name: string, args: Arguments, host: FactReader): Promise<string[] | undefined> {
  const ignored = (args.pkg_verify?.ignore_types ?? args.ignore_types ?? []).map((type): string => TYPES[type]);
  const options = (args.pkg_verify?.verify_options ?? args.verify_options ?? []).map((option) => `--${option}`);
  const files = (await host.read(alteredFact([name, ...options]))).filter(([kind]) => !ignored.includes(kind));
  return files.length > 0 ? files.map(([, path]) => path) : undefined;
}

/** Marks the installed packages whose files were altered. */
export async function verified(found: Survey<Wanted>, args: Arguments, host: FactReader): Promise<Survey<Wanted>> {
  if (!args.pkg_verify) return found;
  if (found.manager !== dnfOrYum) fail("pkg.verify not implemented", 'As in Salt, "pkg_verify" needs a host with rpm.');
  const packages = await Promise.all(
    found.packages.map(async (one) =>
      found.inventory.has(one.name) ? { ...one, altered: await alteredFiles(one.name, args, host) } : one,
    ),
  );
  return { ...found, packages };
}

export function withAltered(report: Report, packages: readonly Wanted[], verdict = "are altered"): Report {
  const lines = packages.map(
    ({ name, altered }) => altered && `These files of ${name} ${verdict}: ${altered.join(", ")}`,
  );
  return { ...report, comment: sentences([str(report.comment), ...lines]) };
}

/** Verifies the altered packages again. rpm keeps an edited configuration file even when it installs a package again. */
export async function withRepairs(
  report: Report,
  packages: readonly Wanted[],
  args: Arguments,
  host: FactReader,
): Promise<Report> {
  const left = await Promise.all(
    packages.map(async ({ name, altered }) => ({ name, altered: altered && (await alteredFiles(name, args, host)) })),
  );
  return left.some(({ altered }) => altered)
    ? { ...withAltered(report, left, "could not be repaired"), result: false }
    : withAltered(report, packages, "were repaired");
}
