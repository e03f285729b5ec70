import { isIP } from "node:net";
import { defineState, Dict, oneOrMany, type Plan, reporting, text, truthy, unchanged, z } from "../api.ts";
import { type Editable, planEdit, probeEditable } from "../shared/file/edit.ts";
import { wordsIn } from "../shared/file/lines.ts";
import { HostsFile } from "./hosts-file.ts";

export const hostName = text.pipe(z.string().regex(/^[^\s#]+$/, "must be one host name"));
export const ipAddress = text.refine((address) => isIP(address) !== 0, "must be an IP address");
export const hostNames = oneOrMany(text)
  .transform((all) => all.flatMap(wordsIn))
  .pipe(z.array(z.string().regex(/^[^#]+$/, "must be host names")));

const args = z.object({
  name: hostName.describe("The host name."),
  ip: oneOrMany(ipAddress).describe("Its address or addresses."),
});

const probe = (_given: unknown, host: Parameters<typeof probeEditable>[1]): Promise<Editable> =>
  probeEditable({ name: "/etc/hosts" }, host);

type Note = [preview: string, done: string];

function planEntries(
  found: Editable,
  hosts: HostsFile,
  notes: Note[],
  changes: Dict,
  more: { warnings?: string[]; previewed?: Dict },
): Plan {
  const [preview, done] = [notes.map(([note]) => note).join("\n"), notes.map(([, note]) => note).join("\n")];
  const { warnings, previewed } = more;
  if (changes.size === 0) return reporting({ result: true, comment: done, warnings });
  return planEdit(
    found,
    hosts.bytes,
    { comment: preview, changes: previewed, warnings },
    { comment: done, changes, warnings },
  );
}

export const present = defineState("host.present", {
  runsNoCommand: true,
  summary: "Keeps a name in /etc/hosts.",
  manages: () => ["/etc/hosts"],
  args: args.extend({
    comment: text.pipe(z.string().regex(/^.*$/, "must be one line")).default("").describe("A comment for the line."),
    clean: truthy.default(false).describe("Remove the name from other addresses."),
  }),
  probe,
  plan({ name, ip, comment, clean }, found) {
    const hosts = new HostsFile(found.path, found.bytes);
    const [notes, warnings, changes] = [[] as Note[], [] as string[], new Dict()];
    const record = (kind: string, address: string, value: string, note: Note): void => {
      const earlier = changes.get(kind);
      changes.set(kind, (earlier instanceof Dict ? earlier : new Dict()).set(address, [value]));
      notes.push(note);
    };
    for (const address of ip) {
      const pair = `${name} (${address})`;
      const isAdded = hosts.add(address, name);
      if (isAdded) record("added", address, name, [`Host ${pair} would be added`, `Added host ${pair}`]);
      if (comment.trim() && hosts.setComment(address, name, comment.trim())) {
        record("comment_added", address, comment, [
          `Comment for ${address} (${comment}) would be added`,
          `Set comment for host ${address} (${comment})`,
        ]);
      } else if (!isAdded) {
        notes.push([`Host ${pair} already present`, `Host ${pair} already present`]);
      }
    }
    for (const address of hosts.otherAddresses(name, ip)) {
      if (clean && hosts.remove(address, name)) {
        record("removed", address, name, [
          `Host ${name} (${address}) would be removed`,
          `Removed host ${name} (${address})`,
        ]);
      } else {
        warnings.push(
          `Host ${name} present for IP address ${address}. To get rid of this warning, either run this state with 'clean' set to True to remove ${name} from ${address}, or add ${address} to the 'ip' argument.`,
        );
      }
    }
    return planEntries(found, hosts, notes, changes, { warnings, previewed: changes });
  },
});

export const absent = defineState("host.absent", {
  runsNoCommand: true,
  summary: "Keeps a name out of /etc/hosts.",
  manages: () => ["/etc/hosts"],
  args,
  probe,
  plan({ name, ip }, found) {
    const [hosts, changes] = [new HostsFile(found.path, found.bytes), new Dict()];
    const notes = ip.map((address): Note => {
      const pair = `${name} (${address})`;
      if (!hosts.remove(address, name)) return [`Host ${pair} already absent`, `Host ${pair} already absent`];
      changes.set("host", name);
      return [`Host ${pair} needs to be removed`, `Removed host ${pair}`];
    });
    return planEntries(found, hosts, notes, changes, {});
  },
});

export const only = defineState("host.only", {
  runsNoCommand: true,
  summary: "Gives an address in /etc/hosts exactly these names.",
  manages: () => ["/etc/hosts"],
  args: z.object({
    name: ipAddress.describe("The address."),
    hostnames: hostNames.describe("Its names. With none, the address is removed."),
  }),
  probe,
  plan({ name, hostnames }, found) {
    const hosts = new HostsFile(found.path, found.bytes);
    const [old, wanted] = [hosts.namesOf(name).join(" "), hostnames.join(" ")];
    if (!hosts.setNames(name, hostnames)) return unchanged(`IP address ${name} already set to "${wanted}"`);
    const change = `${name} from "${old}" to "${wanted}"`;
    const changes = new Dict([[name, Dict.of({ old, new: wanted })]]);
    return planEdit(
      found,
      hosts.bytes,
      { comment: `Would change ${change}` },
      { comment: `successfully changed ${change}`, changes },
    );
  },
});
