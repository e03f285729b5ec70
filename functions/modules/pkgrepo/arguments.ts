import { anyValue, isTruthy, oneOrMany, str, text, truthy, type Value, z } from "../api.ts";

/** Whether a switch is on. Repository files spell their switches in several ways. */
export const isOn = (value: Value): boolean =>
  typeof value === "string" ? /^(true|yes|on|1)$/i.test(value) : isTruthy(value);

const toggle = anyValue.transform((given) => (given === null ? undefined : isOn(given))).optional();
const line = text.transform((given) => given.trim()).pipe(z.string().regex(/^.*$/, "must be one line"));
const words = oneOrMany(line).transform((parts) => parts.flatMap((part) => part.split(/[\s,]+/)).filter(Boolean));
const keyid = oneOrMany(
  anyValue
    .transform((given) => str(given).replace(/^0x| /gi, "").toUpperCase())
    .pipe(z.string().regex(/^[\dA-F]{8,64}$/, "must be hexadecimal key ids, in quotes")),
);

export const absentArguments = z.object({
  name: text
    .transform((given) => given.trim().replace(/\s*\n\s*/g, " "))
    .describe("apt: the line, as in sources.list. dnf: the repository's id."),
  ppa: line.optional().describe("Ubuntu: a PPA, as OWNER/NAME, in place of the line."),
  ppa_auth: text
    .pipe(z.string().regex(/^[^\s@/]+$/, "must be USER:PASSWORD"))
    .optional()
    .describe("Ubuntu: the login of a private PPA, as USER:PASSWORD."),
  copr: text
    .transform((given) => given.replace(/^copr:/, ""))
    .pipe(z.string().regex(/^(\w[\w.-]*\/)?@?\w[\w.-]*\/\w[\w.+-]*$/, "must be OWNER/PROJECT or HUB/OWNER/PROJECT"))
    .optional()
    .describe("dnf: a Copr project, as OWNER/PROJECT, in place of the id."),
  keyid: keyid.optional().describe("apt: the ids of its keys."),
  refresh: truthy.default(true).describe("apt: update the index after a change."),
  refresh_db: toggle.describe("The older name of refresh."),
});
export type AbsentArguments = z.output<typeof absentArguments>;

export const managedArguments = absentArguments.extend({
  enabled: toggle.describe("Whether it is used. It is by default."),
  disabled: toggle.describe("The opposite of enabled."),
  humanname: line.optional().describe("dnf: its description."),
  comments: oneOrMany(line).optional().describe("Comments to keep with it."),
  file: line.optional().describe("apt: the .list or .sources file for it. /etc/apt/sources.list when omitted."),
  clean_file: truthy
    .default(false)
    .describe("apt: drop all else from that file, but what the run's other states keep there."),
  type: line.optional().describe("apt: deb or deb-src, in place of the line's. dnf: the kind of metadata."),
  dist: line.optional().describe("apt: the suite, in place of the line's."),
  comps: words.optional().describe("apt: the components, in place of the line's."),
  architectures: words.optional().describe("apt: the architectures, in place of the line's."),
  signedby: line.optional().describe("apt: the keyring, in place of the line's signed-by."),
  key_url: line.optional().describe("apt: its key, as a URL, a salt:// path or a path on the host."),
  key_text: text.optional().describe("apt: its key."),
  keyserver: line.optional().describe("apt: where to get keyid."),
  aptkey: truthy.default(true).describe("apt: when False, a key needs a signed-by keyring to go in."),
  allow_insecure_key: truthy.default(true).describe("apt: accept a key_url that is plain http."),
});
export type ManagedArguments = z.output<typeof managedArguments>;

export const isEnabled = ({ enabled, disabled }: ManagedArguments): boolean => enabled ?? !disabled;
