import { once } from "node:events";
import { type IncomingMessage, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { messageOf } from "../../../errors/diagnostic.ts";
import { MAX_OUTPUT_BYTES } from "../../../ssh/shell.ts";
import { fail } from "../../api.ts";

export interface WebRequest {
  url: string;
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  isUnverified?: boolean;
  /** The certificates to trust in place of the usual ones, as PEM. */
  ca?: string;
  seconds?: number;
  /** The headers go on to another server that the first one redirects to. */
  trustsRedirects?: boolean;
}

export interface WebAnswer {
  status: number;
  contentType: string;
  body: Uint8Array;
}

export const WEB_SECONDS = 60;
const MOST_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

/** Makes a request from this machine. `fetch` would not do, as it cannot be told which certificates to trust. */
export async function webRequest(request: WebRequest): Promise<WebAnswer> {
  const seconds = request.seconds ?? WEB_SECONDS;
  const signal = AbortSignal.timeout(Math.ceil(seconds * 1000));
  const server = URL.canParse(request.url) ? new URL(request.url).host : fail("The URL is not valid.");
  return follow(request, signal, MOST_REDIRECTS).catch((error: NodeJS.ErrnoException) => {
    const why = signal.aborted ? `no answer in ${seconds} seconds` : messageOf(error) || error.code;
    return fail(`The request to ${server} failed: ${why}.`);
  });
}

async function follow(request: WebRequest, signal: AbortSignal, redirectsLeft: number): Promise<WebAnswer> {
  const { method = "GET", headers, body, ca } = request;
  const url = new URL(request.url);
  const send = url.protocol === "https:" ? secureRequest : plainRequest;
  // A kept connection may have been closed while a cloud function slept.
  const sent = send(url, { method, headers, ca, rejectUnauthorized: !request.isUnverified, signal, agent: false });
  const [response] = (await once(sent.end(body), "response")) as [IncomingMessage];
  // From here on, reading the response reports a failure.
  sent.on("error", () => {});
  const { statusCode: status = 0, headers: got } = response;
  if (REDIRECTS.includes(status) && got.location) {
    response.destroy();
    if (redirectsLeft === 0) throw new Error("too many redirects");
    const next = new URL(got.location, url);
    const keepsHeaders = next.origin === url.origin || (request.trustsRedirects && next.protocol === url.protocol);
    const asGet = status < 307 && method !== "HEAD" && { method: "GET", body: undefined };
    return follow(
      { ...request, url: next.href, headers: keepsHeaders ? headers : {}, ...asGet },
      signal,
      redirectsLeft - 1,
    );
  }
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_OUTPUT_BYTES) throw new Error(`the answer is over ${MAX_OUTPUT_BYTES / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  // A small Buffer is a view of a shared pool, all of which a clone would carry along.
  return { status, contentType: got["content-type"] ?? "", body: new Uint8Array(Buffer.concat(chunks)) };
}
