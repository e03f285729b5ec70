/** Debian's clusters, which postgresql-common manages. */
import { resolve } from "node:path/posix";
import {
  ACTS,
  applyNow,
  changing,
  defineFunction,
  defineState,
  Dict,
  type FactReader,
  fail,
  linesOf,
  proberOf,
  READS,
  reasonOf,
  refusal,
  sh,
  str,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { asUser, Fault, needing, orFault, outputOf, runas } from "../shared/programs.ts";
import { optional } from "./objects.ts";

type Cluster = Record<"port" | "status" | "user" | "datadir" | "log", string>;

async function clustersOn(host: FactReader): Promise<Map<string, Cluster>> {
  const listing = sh`${needing("pg_lsclusters")}; pg_lsclusters --no-header`;
  const lines = linesOf(await outputOf("list the PostgreSQL clusters", listing, host));
  return new Map(
    lines.map((line) => {
      const [, version, name, port = "", status = "", user = "", datadir = "", log = ""] =
        /^(\S+) +(\S+) +(\d+) +(\S+) +(\S+) +(.+?) +(\S+) *$/.exec(line) ??
        fail(`pg_lsclusters printed a line that is not understood: ${line}`);
      return [`${version}/${name}`, { port, status, user, datadir, log }];
    }),
  );
}

const version = z
  .union([text, z.number().transform((number) => str(number))], "must be a version")
  .describe("The major version of PostgreSQL.");
const name = text.describe("The cluster.");
const settings = {
  port: optional("Its port. By default the first free one from 5432."),
  locale: optional("The locale of a new cluster."),
  encoding: optional("The encoding of a new cluster."),
  datadir: optional("Its data directory."),
  allow_group_access: truthy.default(false).describe("Let the owner's group read a new cluster's files."),
  data_checksums: truthy.default(false).describe("Give a new cluster's pages checksums."),
  wal_segsize: optional("The size of a new cluster's WAL segments, in megabytes."),
  runas,
};

const present = defineState("postgres_cluster.present", {
  summary: "Makes a PostgreSQL cluster with Debian's pg_createcluster. It is not started.",
  args: z.object({ version, name, ...settings }),
  probe: (_args, host) => orFault(clustersOn(host)),
  plan(args, clusters) {
    const { port, locale, encoding, datadir } = args;
    const label = `${args.version}/${args.name}`;
    const preview = `Cluster ${label} is set to be created`;
    if (clusters instanceof Fault) return clusters.pending(preview);
    const found = clusters.get(label);
    if (found) {
      return (port && port !== found.port) || (datadir && resolve("/", datadir) !== resolve("/", found.datadir))
        ? refusal(`Cluster ${label} has wrong parameters which couldn't be changed on fly.`)
        : unchanged(`Cluster ${label} is already present`);
    }
    const own = Object.entries({ port, locale, encoding, datadir }).flatMap(([key, value]) =>
      value ? [`--${key}=${value}`] : [],
    );
    const forInitdb = [
      ...(args.allow_group_access ? ["--allow-group-access"] : []),
      ...(args.data_checksums ? ["--data-checksums"] : []),
      ...(args.wal_segsize ? [`--wal-segsize=${args.wal_segsize}`] : []),
    ];
    return changing({
      action: {
        run: asUser(args.runas, sh`cd /; pg_createcluster ${own} -- ${[args.version, args.name]} ${forInitdb}`),
      },
      preview: { comment: preview },
      success: { comment: `The cluster ${label} has been created`, changes: new Dict([[label, "Present"]]) },
      failure: (reply) => ({ comment: `Failed to create cluster ${label} (${reasonOf(reply)})` }),
    });
  },
});

const absent = defineState("postgres_cluster.absent", {
  summary: "Stops a PostgreSQL cluster, and deletes it with all its data.",
  args: z.object({ version, name, runas }),
  probe: (_args, host) => orFault(clustersOn(host)),
  plan(args, clusters) {
    const label = `${args.version}/${args.name}`;
    const preview = `Cluster ${label} is set to be removed`;
    if (clusters instanceof Fault) return clusters.pending(preview);
    if (!clusters.has(label)) return unchanged(`Cluster ${label} is not present, so it cannot be removed`);
    return changing({
      action: { run: asUser(args.runas, sh`cd /; pg_dropcluster --stop ${args.version} ${args.name}`) },
      preview: { comment: preview },
      success: { comment: `Cluster ${label} has been removed`, changes: new Dict([[args.name, "Absent"]]) },
      failure: (reply) => ({ comment: `Failed to remove cluster ${label} (${reasonOf(reply)})` }),
    });
  },
});

export const clusterStates = [present, absent];

const nameOrMain = text.default("main").describe("The cluster.");

export const clusterFunctions = [
  defineFunction("postgres.cluster_list", {
    ...READS,
    summary: "The PostgreSQL clusters, as VERSION/NAME.",
    args: z.object({ verbose: truthy.default(false).describe("Give each one's port, status, owner and paths.") }),
    async run({ verbose }, context) {
      const clusters = await clustersOn(proberOf(context));
      if (!verbose) return [...clusters.keys()];
      return new Dict([...clusters].map(([label, found]) => [label, Dict.of({ ...found, port: BigInt(found.port) })]));
    },
  }),
  defineFunction("postgres.cluster_exists", {
    ...READS,
    summary: "Whether a PostgreSQL cluster exists.",
    args: z.object({ version, name: nameOrMain }),
    run: async (args, context) => (await clustersOn(proberOf(context))).has(`${args.version}/${args.name}`),
  }),
  defineFunction("postgres.cluster_create", {
    ...ACTS,
    summary: "Makes a PostgreSQL cluster. Gives False if it exists already.",
    args: z.object({ version, name: nameOrMain, ...settings }),
    run: async (args, context) => (await applyNow(present, args, context)).size > 0,
  }),
];
