import { type CallContext, defineFunction, fail, numeric } from "../../api.ts";
import { bodyOf, headersOf, queryArguments, resultOf, urlOf } from "../../http/functions.ts";
import { askOutside } from "../outside.ts";
import { readMasterText } from "./files.ts";
import { WEB_SECONDS, type WebAnswer, type WebRequest, webRequest } from "./web-request.ts";

/**
 * Makes a request for pillar. Salt would hand a failure to the template as data, where it becomes an empty list of
 * addresses or the like. Here it throws, unless the caller asks for any status.
 */
export function askWeb(
  asker: string,
  request: WebRequest,
  context: CallContext,
  takesAnyStatus = false,
): Promise<WebAnswer> {
  const ask = async (): Promise<WebAnswer> => {
    const answer = await webRequest(request);
    if (answer.status < 400 || takesAnyStatus) return answer;
    return fail(`${asker} got the status ${answer.status} from ${new URL(request.url).host}.`);
  };
  const isShared = ["GET", "HEAD"].includes(request.method ?? "GET");
  return askOutside(context, [asker, request, takesAnyStatus], ask, { isShared });
}

export const functions = [
  defineFunction("http.query", {
    summary: "Makes an HTTP request from the machine that renders pillar.",
    args: queryArguments.extend({ timeout: numeric.default(WEB_SECONDS) }),
    async run(query, context) {
      const { method, username, password, ca_bundle: bundle } = query;
      const body = bodyOf(query) ?? undefined;
      const headers = [
        "User-Agent: Seaspray",
        ...(body === undefined ? [] : ["Content-Type: application/x-www-form-urlencoded"]),
        ...(username
          ? [`Authorization: Basic ${Buffer.from(`${username}:${password ?? ""}`).toString("base64")}`]
          : []),
        ...headersOf(query),
      ].map((line): [string, string] => [line.split(":")[0]!.toLowerCase(), line.replace(/^[^:]*:\s*/, "")]);
      const request: WebRequest = {
        url: urlOf(query),
        method,
        headers: Object.fromEntries(headers),
        body,
        isUnverified: !query.verify_ssl,
        ca: bundle ? await readMasterText("http.query", bundle, context) : undefined,
        seconds: query.timeout,
      };
      const answer = await askWeb("http.query", request, context, !query.raise_error);
      return resultOf(Buffer.from(answer.body).toString(), BigInt(answer.status), answer.contentType, query);
    },
  }),
];
