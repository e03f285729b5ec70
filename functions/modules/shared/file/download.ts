import { loginLength, withoutCredentials } from "../../../errors/url-secrets.ts";
import {
  type Action,
  askWithinLimit,
  type CallContext,
  type Command,
  type CommandResult,
  fail,
  reasonOf,
  sh,
} from "../../api.ts";

export interface Download {
  url: string;
  verifySsl: boolean;
}

export { withoutCredentials };

const ENCODING_ADVICE = "In a URL's user and password, write / as %2F, ? as %3F, # as %23 and @ as %40.";

/** Whether a parser ends the login too early, and so takes a part of the password for the server or the path. */
function isMisread(url: string): boolean {
  const [, scheme = "", rest = ""] = /^(.*?):\/\/(.*)/s.exec(url) ?? [];
  return /[/?#\\]/.test(rest.slice(0, loginLength(scheme, rest)));
}

/**
 * Hides a program's complaint about a URL that it misreads, which would quote part of the password, and prints ours.
 */
export function discreetly(url: string, request: Command): Command {
  if (!isMisread(url)) return request;
  return sh`{ { ${request}; } 2>/dev/null || (code=$?; echo "The request failed with exit code $code." ${ENCODING_ADVICE} >&2; exit $code); }`;
}

/**
 * Prints what is at a URL. The host fetches it, as under Salt: only the host may be able to reach the server, and it
 * must not be able to make us fetch from our own network. Every supported platform has one of these four programs. The
 * last two take the URL only as an argument, so they are given none that holds a password. GNU wget's messages are
 * redacted, because they show the URL's user, which may be a token.
 */
export function download({ url, verifySsl }: Download): Action {
  const { href, username, password } = URL.canParse(url)
    ? new URL(url)
    : fail(`${withoutCredentials(url)} is not a URL. ${ENCODING_ADVICE}`);
  const lax = (...flags: string[]): string[] => (verifySsl ? [] : flags);
  const run = sh`read -r url
    if command -v curl >/dev/null; then
      printf 'url = "%s"\n' "$url" | curl -fsSLg ${lax("-k")} --connect-timeout 30 --speed-time 120 -K -
    elif wget --version 2>/dev/null | grep -q GNU; then
      { said=$(printf '%s\n' "$url" | wget -nv ${lax("--no-check-certificate")} -T 120 -t 1 -O - -i - 2>&1 >&4); } 4>&1 ||
        ! printf '%s\n' "$said" | sed 's|://[^/]*@|://<redacted>@|g' >&2
    elif ${username || password ? sh`true` : sh`false`}; then
      ! echo 'A URL with a password needs curl or GNU wget on the host.' >&2
    elif command -v wget >/dev/null; then
      wget -q ${lax("--no-check-certificate")} -O - "$url"
    elif [ -x /usr/lib/apt/apt-helper ]; then (
      spool=$(mktemp -d /var/tmp/seaspray.XXXXXXXX) || exit
      trap 'rm -rf "$spool"' EXIT; trap exit HUP INT PIPE TERM
      /usr/lib/apt/apt-helper -o APT::Sandbox::User=root -o Acquire::Retries=0 \
        -o Acquire::http::Proxy= -o Acquire::https::Proxy= \
        ${lax("-oAcquire::https::Verify-Peer=false", "-oAcquire::https::Verify-Host=false")} \
        download-file "$url" "$spool/file" >/dev/null && cat "$spool/file"
    ) else
      ! echo 'The host has neither curl nor wget.' >&2
    fi`;
  return { run: discreetly(url, run), stdin: Buffer.from(`${href.replaceAll("\\", "%5C")}\n`) };
}

const askServer = ({ url }: Download, request: Action, context: CallContext): Promise<CommandResult> =>
  askWithinLimit(context, request, `fetch ${withoutCredentials(url)}`);

/** Downloads up to `limit` bytes from the start of a URL. Nothing is left on the host. */
export async function downloadHead(from: Download, limit: number, context: CallContext): Promise<Buffer | Error> {
  const { run, stdin } = download(from);
  const head = sh`{ { ${run}; } || printf '!' >&3; } | head -c ${String(limit)} | base64`;
  const reply = await askServer(from, { run: sh`{ encoded=$(${head}); } 3>&1; echo "$encoded"`, stdin }, context);
  const output = reply.stdout.toString();
  const bytes = Buffer.from(output.replace("!", ""), "base64");
  // A download that `head` cut short reports failure too, so a failure counts only below the limit.
  return output.startsWith("!") && bytes.length < limit ? new Error(downloadFailure(from, reasonOf(reply))) : bytes;
}

export async function downloadDigest(from: Download, context: CallContext): Promise<string> {
  const { run, stdin } = download(from);
  const reply = await askServer(
    from,
    { run: sh`{ { { ${run}; } || printf '!' >&3; } | sha256sum; } 3>&1`, stdin },
    context,
  );
  return /^[\da-f]{64}/.exec(reply.stdout.toString())?.[0] ?? fail(downloadFailure(from, reasonOf(reply)));
}

/** Asks the server for a URL's ETag. Gives undefined if there is none, or if the host has no curl to ask with. */
export async function downloadTag(from: Download, context: CallContext): Promise<string | undefined> {
  const run = sh`read -r url
    printf 'url = "%s"\n' "$url" | curl -fsILg ${from.verifySsl ? [] : "-k"} --connect-timeout 30 --max-time 120 -K -`;
  const { code, stdout } = await askServer(from, { run, stdin: download(from).stdin }, context);
  // Each redirect has headers of its own.
  const headers =
    stdout
      .toString()
      .trim()
      .split(/\r?\n\r?\n/)
      .at(-1) ?? "";
  return code === 0 ? /^etag: *(\S.*)$/im.exec(headers)?.[1] : undefined;
}

export const downloadFailure = ({ url }: Pick<Download, "url">, reason: string): string =>
  `Failed to cache ${withoutCredentials(url)}: ${reason}`;
