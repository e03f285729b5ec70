import { groupBy } from "es-toolkit";
import {
  bindArguments,
  type CallContext,
  defineFunction,
  Dict,
  fail,
  READS,
  reasonOf,
  runNow,
  sh,
  str,
  text,
  truthy,
  type Value,
  z,
} from "../api.ts";
import { apt } from "./apt.ts";
import { dnfOrYum, VERSION_FORMAT } from "./dnf.ts";
import { compareRpm } from "./ordering.ts";
import { managerOf } from "./packages.ts";

const [FIELD, RECORD] = ["\u001f", "\u001e"];

const DPKG_FIELDS = {
  name: "Package",
  status: "db:Status-Status",
  revision: "binary:Revision",
  architecture: "Architecture",
  packager: "Maintainer",
  summary: "Summary",
  source: "source:Package",
  version: "Version",
  group: "Section",
  vendor: "Origin",
  url: "Homepage",
  description: "Description",
};

const optional = (tag: string): string => `%|${tag}?{%{${tag}}}|`;
const signature = (tag: string, otherwise: string): string => `%|${tag}?{%{${tag}:pgpsig}}:{${otherwise}}|`;

const RPM_FIELDS = {
  name: "%{NAME}",
  edition: VERSION_FORMAT,
  relocations: "%|PREFIXES?{[%{PREFIXES} ]}:{(not relocatable)}|",
  version: "%{VERSION}",
  vendor: "%{VENDOR}",
  release: "%{RELEASE}",
  epoch: optional("EPOCH"),
  build_date_time_t: "%{BUILDTIME}",
  build_date: "%{BUILDTIME}",
  install_date_time_t: "%{INSTALLTIME}",
  install_date: "%{INSTALLTIME}",
  build_host: "%{BUILDHOST}",
  group: "%{GROUP}",
  source_rpm: "%{SOURCERPM}",
  size: "%{LONGSIZE}",
  arch: "%{ARCH}",
  license: optional("LICENSE"),
  signature: signature("DSAHEADER", signature("RSAHEADER", "(none)")),
  packager: optional("PACKAGER"),
  url: optional("URL"),
  summary: "%{SUMMARY}",
  description: "%{DESCRIPTION}",
};

const options = z.object({ failhard: truthy.default(true), attr: text.nullish(), all_versions: truthy.default(false) });
type Options = z.output<typeof options>;

/** Reads records of fields, and leaves out the fields that are empty. */
function recordsIn(output: string, keys: readonly string[]): Map<string, string>[] {
  return output
    .split(RECORD)
    .slice(1)
    .map((record) => {
      const values = record.split(FIELD);
      return new Map(keys.flatMap((key, index) => (values[index]?.trim() ? [[key, values[index].trim()]] : [])));
    });
}

const formatOf = (fields: readonly string[]): string => RECORD + fields.map((field) => field + FIELD).join("");
const dateOf = (seconds: string): string => `${new Date(Number(seconds) * 1000).toISOString().slice(0, 19)}Z`;

async function fromDpkg(names: readonly string[], { failhard }: Options, context: CallContext): Promise<Dict> {
  const format = formatOf([...Object.values(DPKG_FIELDS), "binary:Package"].map((field) => `\${${field}}`));
  const reply = await (await context.shell()).run(sh`dpkg-query -W -f ${format} -- ${names}`);
  // dpkg-query exits with 1 if it does not know a name.
  if (reply.code > (failhard ? 0 : 1)) fail(`Error getting packages information: ${reasonOf(reply)}`);
  const records = recordsIn(reply.stdout.toString(), [...Object.keys(DPKG_FIELDS), "id"]).filter(
    (record) => record.get("status") === "installed",
  );
  const details = await runNow(
    sh`for id in ${records.map((record) => record.get("id")!)}; do
      printf ${RECORD}; stat -c %Y "/var/lib/dpkg/info/$id.list"; printf ${FIELD}
      sed -n 's/^License: *//p' "/usr/share/doc/\${id%:*}/copyright"
    done 2>/dev/null; :`,
    context,
  );
  const extras = recordsIn(details, ["installed", "licenses"]);
  return new Dict(
    records.map((record, index) => {
      const [installed, licenses] = [extras[index]?.get("installed"), extras[index]?.get("licenses")];
      const more = Dict.of({
        install_date: installed && dateOf(installed),
        license: licenses && [...new Set(licenses.split(/\s*\n\s*/))].toSorted().join(", "),
      });
      return [
        record.get("name")!,
        new Dict([...[...record].filter(([key]) => !["status", "id"].includes(key)), ...more]),
      ];
    }),
  );
}

async function fromRpm(names: readonly string[], given: Options, context: CallContext): Promise<Dict> {
  const asked = given.attr?.split(",");
  if (asked?.every((key) => !Object.hasOwn(RPM_FIELDS, key))) fail("No valid attributes found.");
  const query = sh`LC_ALL=C TZ=UTC rpm ${names.length > 0 ? "-q" : "-qa"} --queryformat ${formatOf(Object.values(RPM_FIELDS))} -- ${names}`;
  const reply = await (await context.shell()).run(query);
  // rpm also fails for a package that is not installed, but says that on its output.
  if (reply.code !== 0 && reply.stderr.includes("error:"))
    fail(`Error getting packages information: ${reasonOf(reply)}`);
  const newestFirst = recordsIn(reply.stdout.toString(), Object.keys(RPM_FIELDS))
    .filter((record) => record.get("name") !== "gpg-pubkey")
    .toSorted((left, right) => compareRpm(right.get("edition")!, left.get("edition")!));
  const isShown = (key: string): boolean =>
    key === "edition" ? given.all_versions : key !== "name" && (asked?.includes(key) ?? true);
  const shown = ([key, value]: [string, string]): [string, Value] => [
    key === "source_rpm" ? "source" : key,
    key.endsWith("_time_t") ? BigInt(value) : key.endsWith("_date") ? dateOf(value) : value,
  ];
  return new Dict(
    Object.entries(groupBy(newestFirst, (record) => record.get("name")!)).map(([name, records]) => {
      const versions = records.map((record) => new Dict([...record].filter(([key]) => isShown(key)).map(shown)));
      return [name, given.all_versions ? versions : versions[0]!];
    }),
  );
}

export const infoInstalled = defineFunction("pkg.info_installed", {
  ...READS,
  summary:
    "What dpkg or rpm knows of the packages named, or of all. apt takes failhard, and dnf attr and all_versions.",
  args: z.object({}),
  takesExtra: { args: true, kwargs: true },
  async run(_args, context, extras) {
    const manager = managerOf(await context.grains());
    const { bound } = bindArguments("pkg.info_installed", { args: options }, [], extras.kwargs);
    if (manager === dnfOrYum) return fromRpm(extras.args.map(str), bound, context);
    if (manager !== apt) fail("pkg.info_installed needs a host with dpkg or rpm.");
    if (bound.attr || bound.all_versions) fail('pkg.info_installed takes "attr" and "all_versions" only with rpm.');
    return fromDpkg(extras.args.map(str), bound, context);
  },
});
