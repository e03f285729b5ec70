import { fail, linesOf, sh, text, z } from "../api.ts";
import { defineQuery } from "./one-command.ts";

export const devicePath = text.pipe(z.string().startsWith("/", "must be an absolute path")).describe("The device.");

/** Parses `blkid -o export`, which puts a backslash before each character that a shell would read specially. */
function devicesIn(output: string): Map<string, string>[] {
  return output
    .split(/^(?=DEVNAME=)/m)
    .map((block) => linesOf(block).flatMap((line) => (/^\w+=/.test(line) ? [line.split(/=(.*)/s)] : [])))
    .filter((tags) => tags.length > 0)
    .map((tags) => new Map(tags.map(([key, value]) => [key!, value!.replace(/\\(.)/g, "$1")])));
}

/** The tags of the devices that blkid finds by these words. It exits with 2 if it finds none. */
export const taggedDevicesFact = defineQuery({
  describe: () => "ask blkid",
  ask: (words: string[]) => sh`blkid -c /dev/null -o export ${words} || [ $? = 2 ]`,
  parse: devicesIn,
});

/** What a device holds. Both are missing only if it could be read, and has no signature that blkid knows. */
export interface Contents {
  type?: string;
  partitionTable?: string;
}

/**
 * blkid exits with 2 both for an empty device and for one that it cannot read, so both ends of the device, where
 * signatures are kept, are read first. BusyBox's blkid ignores the options and succeeds, so a success must name a tag.
 */
export const contentsFact = defineQuery({
  describe: (device: string) => `find out what ${device} holds`,
  ask: (
    device,
  ) => sh`if [ -b ${device} ]; then size=$(blockdev --getsize64 ${device}); else size=$(stat -Lc %s -- ${device}); fi || exit
    [ "$size" -gt 0 ] || { echo 'It has no size.' >&2; exit 1; }
    for skip in 0 $(((size - 1) / 65536)); do
      said=$(dd if=${device} of=/dev/null bs=65536 skip=$skip count=1 2>&1) || { printf '%s\n' "$said" >&2; exit 1; }
    done
    said=$(blkid -p -o export -- ${device} 2>&1); code=$?
    case $code:$said in
      2:) ;;
      0:*) printf 'FOUND=\n%s\n' "$said" ;;
      *) printf 'blkid exited with %s. %s\n' "$code" "$said" >&2; exit 1 ;;
    esac`,
  parse(output, device): Contents {
    if (output === "") return {};
    const tags = devicesIn(output).find((found) => found.has("DEVNAME"));
    if (!tags) fail(`Could not find out what ${device} holds. The host needs the blkid of util-linux.`);
    return { type: tags.get("TYPE"), partitionTable: tags.get("PTTYPE") };
  },
});

export const describeContents = ({ type, partitionTable }: Contents): string | undefined =>
  type ?? (partitionTable && `a ${partitionTable} partition table`);
