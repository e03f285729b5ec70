import { oneOrMany, text, truthy, z } from "../api.ts";
import { accountName, field, localOnly, numericId } from "../shared/accounts/names.ts";

/** Makes an argument optional. Formulas pass None, or an empty text, for whatever pillar leaves unset. */
function given<Schema extends z.ZodType>(schema: Schema, description: string): z.ZodType<z.output<Schema> | undefined> {
  return z
    .preprocess((value) => (value === null || value === "" ? undefined : value), schema.optional())
    .describe(description);
}

const detail = (description: string): z.ZodType<string | undefined> =>
  field
    .nullish()
    .transform((value) => value ?? undefined)
    .describe(description);

export const presentArguments = z.object({
  name: accountName.describe("The user."),
  uid: given(numericId, "The user ID."),
  gid: given(text, "The primary group, by name or ID."),
  usergroup: truthy
    .nullish()
    .describe("True makes a group of the user's own name the primary one, and False makes none."),
  groups: given(oneOrMany(text), "The further groups, which must exist. An empty list removes the user from all."),
  optional_groups: given(oneOrMany(text), "Further groups, if they exist."),
  remove_groups: truthy.default(true).describe("Remove the user from groups that are not listed."),
  home: given(field, "The home directory. Changing it moves no files."),
  createhome: truthy.default(true).describe("Make the home directory if it is missing."),
  password: given(text.pipe(z.string().regex(/^[^\n\r]*$/, "must be one line")), "The hash of the password."),
  hash_password: truthy.default(false).describe("The password is plain text, to be hashed with SHA-512."),
  enforce_password: truthy.default(true).describe("False sets the password only while the user has none."),
  empty_password: truthy.default(false).describe("Let the user in with no password."),
  shell: given(field, "The login shell."),
  unique: truthy.default(true).describe("False allows a user ID that is taken."),
  system: truthy.default(false).describe("Take a new user's ID from the system range."),
  fullname: detail("The full name."),
  roomnumber: detail("The room."),
  workphone: detail("The work telephone."),
  homephone: detail("The home telephone."),
  other: detail("The rest of the GECOS field."),
  date: given(numericId, "When the password was last changed, in days since 1970."),
  mindays: given(numericId, "The fewest days between password changes."),
  maxdays: given(numericId, "The most days between password changes."),
  inactdays: given(numericId, "Days from the password's expiry until the account is locked."),
  warndays: given(numericId, "Days of warning before the password expires."),
  expire: given(numericId, "When the account expires, in days since 1970."),
  nologinit: truthy.default(false).describe("Keep a new user out of lastlog and faillog."),
  allow_uid_change: truthy.default(false).describe("Allow an existing user's ID to change."),
  allow_gid_change: truthy.default(false).describe("Allow an existing user's primary group to change."),
  password_lock: truthy.nullish().describe("Lock or unlock the password."),
  local: localOnly,
  loginclass: given(text, "Accepted. Only BSD has login classes, so as in Salt it has no effect."),
});

export type PresentArguments = z.output<typeof presentArguments>;
