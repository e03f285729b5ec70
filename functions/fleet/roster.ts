import { existsSync } from "node:fs";
import { z } from "zod";
import { DiagnosticError, type Position } from "../errors/diagnostic.ts";
import type { HostLogin } from "../ports/records.ts";
import { renderRoster } from "../sls/render.ts";
import { toPlain } from "../values/plain.ts";
import { str } from "../values/repr.ts";
import { Dict, type Value } from "../values/value.ts";
import { asMapping, locate, readText, shownPath } from "./config-files.ts";
import type { Config } from "./config.ts";
import { AGENT, isSecretName } from "./credentials.ts";
import { collectMistakes, validate } from "./validate.ts";

export interface RosterEntry {
  id: string;
  /** As written: here the credentials may be paths and passwords, which never go into the store. */
  login: HostLogin;
  grains: Dict;
  at: Position | undefined;
}

const MAX_ID_LENGTH = 255;

const word = z.union([z.string().min(1), z.int().transform(String)], "must be text; put it in quotes");

export const port = z.coerce.number("must be a number").int().min(1).max(65_535);

const entrySchema = z.strictObject({
  host: z.string("must be an address or a name, as text").regex(/^\S+$/, "must be one address or name").optional(),
  port: port.default(22),
  user: word.default("root"),
  passwd: word.optional(),
  priv: z.string().optional(),
  priv_passwd: word.optional(),
  sudo: z.boolean().default(false),
  sudo_user: word.optional(),
  tty: z.boolean().default(false),
  timeout: z.number().positive().optional(),
  state_dir: z.string().regex(/^~?\//, 'must start with "/" or "~/"').optional(),
  grains: z.record(z.string(), z.unknown(), "must be a mapping").optional(),
  // Where Salt unpacks itself on the host. We put nothing there.
  thin_dir: z.string().optional(),
});

/** The `ssh_*` settings of `master` that give a roster key its default. */
const MASTER_DEFAULTS = ["user", "port", "passwd", "priv", "priv_passwd", "sudo", "sudo_user", "timeout"];

/**
 * Reads a flat roster, or gives `undefined` if there is none. As in Salt, an entry beats `roster_defaults`, which beats
 * `flags` (under roster keys' names), which beat the `ssh_*` settings.
 */
export async function readRoster(config: Config, flags: Dict): Promise<RosterEntry[] | undefined> {
  if (!existsSync(config.rosterFile)) return undefined;
  const file = shownPath(config.rosterFile);
  const loaded = await renderRoster(readText(config.rosterFile), file, config.options);
  const roster = asMapping(loaded, file);
  const master = config.master.entries;
  const defaults = [
    ...MASTER_DEFAULTS.map((name): [Value, Value] => [name, master.get(`ssh_${name}`) ?? null]),
    ...flags,
    ...mappingAt(master, "roster_defaults"),
  ];

  return collectMistakes(roster.entries, ([name, written]) => {
    const [id, at] = [str(name), roster.positionOf(name)];
    if (id === "" || id.length > MAX_ID_LENGTH || /\p{Cc}/u.test(id)) {
      throw new DiagnosticError({
        code: "bad-roster",
        at,
        cause: `A host ID is 1 to ${MAX_ID_LENGTH} printable characters.`,
      });
    }
    const own = written instanceof Dict ? written : Dict.of({ host: written });
    const merged = new Dict([...defaults, ...own].filter(([, value]) => value !== null));
    const entry = validate(entrySchema, toPlain(merged), {
      code: "bad-roster",
      name: `Host "${id}"`,
      positionOf: (key) => (key === undefined ? undefined : loaded.positionOf(own, key)) ?? at,
    });
    const login: HostLogin = {
      address: entry.host ?? id,
      port: entry.port,
      user: entry.user,
      sudo: entry.sudo,
      sudoUser: entry.sudo_user,
      tty: entry.tty,
      timeoutSeconds: entry.timeout,
      stateDir: entry.state_dir,
      priv: keyPlace(entry.priv, config.folder),
      privPasswd: entry.priv_passwd,
      passwd: entry.passwd,
    };
    return { id, login, at, grains: new Dict([...mappingAt(master, "ssh_grains"), ...mappingAt(merged, "grains")]) };
  });
}

export function keyPlace(written: string | undefined, configFolder: string): string | undefined {
  return written === undefined || written === AGENT || isSecretName(written) ? written : locate(written, configFolder);
}

function mappingAt(settings: Dict, name: string): Dict {
  const value = settings.get(name) ?? new Dict();
  if (value instanceof Dict) return value;
  throw new DiagnosticError({ code: "bad-config", cause: `"${name}" must be a mapping.` });
}
