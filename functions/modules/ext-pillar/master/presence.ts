import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { sortBy } from "es-toolkit";
import type { Outside, Presence } from "../../../engine/context.ts";
import { type CallContext, DiagnosticError, Dict, fail, flag, listOf, text, type Value, z } from "../../api.ts";
import { askOutside, NEEDS_OUTSIDE } from "../outside.ts";

/** Says of each runner whether it lists the hosts that are present, or the others. */
export const PRESENCE_RUNNERS: ReadonlyMap<string, boolean> = new Map([
  ["manage.present", true],
  ["manage.alived", true],
  ["manage.not_present", false],
  ["manage.not_alived", false],
]);

export const presenceArgs = z.object({ subset: listOf(text).nullish(), show_ip: flag.default(false) });

export async function presentHosts(
  name: string,
  { subset, show_ip }: z.output<typeof presenceArgs>,
  context: CallContext,
): Promise<Value> {
  const read = async ({ presence }: Outside): Promise<Presence[]> => {
    if (presence) return presence();
    const cause = `${name} needs the store, which this command does not open.`;
    throw new DiagnosticError({ code: NEEDS_OUTSIDE, cause, fix: "To see this pillar, run pillar.items as a job." });
  };
  const all = await askOutside(context, [name], read, { isShared: true });
  // A minion is connected when it asks for its pillar, even the first time.
  const isListed = ({ id, wasReached }: Presence): boolean =>
    (wasReached || id === context.session.id) === PRESENCE_RUNNERS.get(name) && (subset?.includes(id) ?? true);
  const hosts = sortBy(all.filter(isListed), ["id"]);
  if (!show_ip) return hosts.map(({ id }) => id);
  // Templates compare this with addresses from the mine, which a name would never equal.
  const withAddress = async ({ id, address }: Presence): Promise<[string, string]> => [
    id,
    isIP(address) ? address : await askOutside(context, [name, address], () => resolve(address), { isShared: true }),
  ];
  const entries: [string, string][] = [];
  for (const host of hosts) entries.push(await withAddress(host));
  return new Dict(entries);
}

async function resolve(name: string): Promise<string> {
  const found = await lookup(name, { all: true }).catch((error: NodeJS.ErrnoException) =>
    fail(`Unable to resolve ${name}: ${error.code}`, "Give the host's address in the roster."),
  );
  return sortBy(found, ["family", "address"])[0]!.address;
}
