import { flag, oneOrMany, text, truthy, z } from "../api.ts";

const NAME = /^[\w+.][\w+.-]*$/;

export const lvmName = text.pipe(z.string().regex(NAME, "must be a name that LVM allows"));
export const groupName = lvmName.describe("The volume group.");

export const deviceList = oneOrMany(text)
  .transform((lists) => lists.flatMap((list) => list.split(",")).map((device) => device.trim()))
  .pipe(z.array(z.string().startsWith("/", "must be an absolute path")))
  .describe("The devices, as a list or with commas.");

export const wipes = truthy.default(false).describe("Wipe a file system or other signature that is in the way.");

/** YAML reads LVM's `y` as text, but `yes` as True. */
const optionValue = z.union([text, flag.transform((isOn) => (isOn ? "y" : "n"))], "must be text").nullish();

type Options = Record<string, z.ZodType<string | boolean | null | undefined>>;

/** Declares the arguments that become LVM's options of the same names. */
export function passedOn(withValues: string, switches = ""): Options {
  const declare = (names: string, schema: Options[string]): [string, Options[string]][] =>
    (names.match(/\w+/g) ?? []).map((name) => [name, schema.describe(`LVM's --${name}.`)]);
  return Object.fromEntries([...declare(withValues, optionValue), ...declare(switches, truthy.optional())]);
}

export function optionWords(options: Options, args: Readonly<Record<string, unknown>>): string[] {
  return Object.keys(options).flatMap((name) => {
    const value = args[name];
    return typeof value === "string" ? [`--${name}`, value] : value === true ? [`--${name}`] : [];
  });
}

const SIZE = /^(\d+)(?:\.(\d+))?(?:([kmgtp])i?b?|(s))?$/i;
export const SECTOR = 512n;

/** A size in bytes. As in LVM, each unit is 1024 of the one before, and a bare number is in megabytes. */
export const size = z
  .union([text, z.number().transform(String)])
  .pipe(z.string().regex(SIZE, "must be a size such as 512M or 1.5G, with no sign"))
  .transform((written) => {
    const [, whole, fraction = "", unit = "m", inSectors] = SIZE.exec(written)!;
    const bytes = inSectors ? SECTOR : 1024n ** BigInt("kmgtp".indexOf(unit.toLowerCase()) + 1);
    return (BigInt(whole! + fraction) * bytes) / 10n ** BigInt(fraction.length);
  })
  .refine((bytes) => bytes > 0n, "must be more than nothing");
