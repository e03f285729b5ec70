import {
  ACTS,
  applyNow,
  changing,
  defineFunction,
  defineState,
  Dict,
  type FactReader,
  pathFact,
  proberOf,
  READS,
  reasonOf,
  refusal,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { asUser } from "../shared/programs.ts";
import { settingOf } from "./client.ts";
import { optional } from "./objects.ts";

/** Debian keeps postgresql.conf elsewhere, so only PG_VERSION marks a data directory. */
const isInitialized = async (folder: string, host: FactReader): Promise<boolean> =>
  (await host.read(pathFact(`${folder}/PG_VERSION`))).kind === "file";

const initArguments = z.object({
  name: text.pipe(z.string().startsWith("/", "must be an absolute path")).describe("The data directory."),
  auth: text.default("password").describe("How local connections are authenticated."),
  user: optional("The name of the superuser. By default that of runas."),
  password: optional("The superuser's password."),
  encoding: text.default("UTF8").describe("The default encoding."),
  locale: optional("The default locale."),
  waldir: optional("Where to keep the write-ahead log."),
  checksums: truthy.default(false).describe("Give the pages checksums."),
  runas: text.default("postgres").describe("The system user that runs initdb and owns the files."),
});

export const initialized = defineState("postgres_initdb.present", {
  summary: "Makes a PostgreSQL data directory with initdb.",
  args: initArguments,
  probe: async ({ name }, host) => ({
    exists: await isInitialized(name, host),
    folder: await settingOf("bins_dir", (await host.turn()).context),
  }),
  plan({ name, auth, user, password, encoding, locale, waldir, checksums, runas }, { exists, folder }) {
    const label = `Postgres data directory ${name}`;
    if (exists) return unchanged(`${label} is already present`);
    if (/[\r\n]/.test(password ?? "")) return refusal("initdb cannot take a password with a line break.");
    const values = { pgdata: name, username: user ?? runas, auth, encoding, locale, waldir };
    const options = [
      ...Object.entries(values).flatMap(([key, value]) => (value ? [`--${key}=${value}`] : [])),
      ...(checksums ? ["--data-checksums"] : []),
      ...(password ? ["--pwfile=/dev/stdin"] : []),
    ];
    // Only its owner may open a pipe by name, so cat makes one that belongs to the user.
    const run = sh`initdb=$(command -v initdb || command -v ${`${folder}/initdb`}) ||
        { echo 'The host has no initdb in its PATH. Set postgres.bins_dir.' >&2; exit 127; }
      cat | "$initdb" ${options}`;
    return changing({
      action: { run: asUser(runas, run), stdin: Buffer.from(password ? `${password}\n` : "") },
      preview: { comment: `${label} is set to be initialized` },
      success: { comment: `${label} has been initialized`, changes: new Dict([[name, "Present"]]) },
      failure: (reply) => ({ comment: `${label} initialization failed (${reasonOf(reply)})` }),
    });
  },
});

export const dataDirectoryFunctions = [
  defineFunction("postgres.datadir_exists", {
    ...READS,
    summary: "Whether a folder is a PostgreSQL data directory.",
    args: initArguments.pick({ name: true }),
    run: ({ name }, context) => isInitialized(name, proberOf(context)),
  }),
  defineFunction("postgres.datadir_init", {
    ...ACTS,
    secretArgs: ["password"],
    summary: "Makes a PostgreSQL data directory. Gives False if it exists already.",
    args: initArguments,
    run: async (args, context) => (await applyNow(initialized, args, context)).size > 0,
  }),
];
