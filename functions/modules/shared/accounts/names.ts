import { type Command, type FactReader, sh, text, truthy, z } from "../../api.ts";
import { groupFact, userFact } from "../file/facts.ts";
import { type Group, groupOf, localGroupFact, localUserFact, type User, userOf } from "./facts.ts";

/** One field of an account. A colon or a line break would end the field, and could start another account's line. */
export const field = text.pipe(z.string().regex(/^[^:\n\r]*$/, "must hold no colon and no line break"));

export const accountName = text.pipe(z.string().regex(/^[^-:,\s][^:,\s]*$/, "must be the name of an account"));

/** A user or group ID. It may be text, because pillar often holds an ID in quotes. */
export const numericId = text.pipe(z.string().regex(/^-?\d+$/, "must be a whole number")).transform(BigInt);

export const localOnly = truthy
  .default(false)
  .describe("Look only in the host's own files, and not in a directory service. Making an account then needs libuser.");

/** Finds a user by name alone. The name is checked, because getent takes digits for an ID. */
export async function userNamed(name: string, host: FactReader, isLocal = false): Promise<User | undefined> {
  const entry = await host.read((isLocal ? localUserFact : userFact)(name));
  return entry?.[0] === name ? userOf(entry) : undefined;
}

export async function groupByNameOrId(nameOrId: string, host: FactReader, isLocal = false): Promise<Group | undefined> {
  const entry = await host.read((isLocal ? localGroupFact : groupFact)(nameOrId));
  return entry && groupOf(entry);
}

/** Runs one of the shadow tools. Like Salt we need them, because BusyBox's own adduser can do too little. */
export const shadowTool = (tool: string, words: readonly string[]): Command => toolOf("shadow", tool, words);

/** Runs one of libuser's tools. Unlike the shadow tools, they make an account whose name a directory service has. */
export const libuserTool = (tool: string, words: readonly string[]): Command => toolOf("libuser", tool, words);

function toolOf(source: string, tool: string, words: readonly string[]): Command {
  return sh`command -v ${tool} >/dev/null || { echo ${`The host has no ${tool}. Install the package ${source}.`} >&2; exit 127; }
    ${tool} ${words}`;
}
