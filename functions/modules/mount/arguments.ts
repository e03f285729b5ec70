import { oneOrMany, text, z } from "../api.ts";
import { FSTAB_FIELDS } from "./fstab.ts";

export const point = text.pipe(z.string().startsWith("/", "must be an absolute path")).describe("The mount point.");
export const config = text.default("/etc/fstab").describe("The file of mounts.");
export const field = text.pipe(z.string().min(1, "must not be empty"));
export const number = text.pipe(z.string().regex(/^\d+$/, "must be a whole number"));
export const words = oneOrMany(text).transform((lists) => lists.flatMap((list) => list.split(",")));
export const matchOn = z
  .preprocess((value) => (value === "auto" ? undefined : value), oneOrMany(z.enum(FSTAB_FIELDS)).optional())
  .describe("The fields by which its entry is recognised. The mount point when omitted.");
export const user = text.nullish().describe("The user who runs the command.");
