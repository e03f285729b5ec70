import { STATUS_CODES } from "node:http";
import { withoutUrlSecrets } from "../../errors/url-secrets.ts";
import { readJson } from "../../language/sls/json.ts";
import { loadYaml } from "../../language/sls/yaml/load.ts";
import { MAX_OUTPUT_BYTES } from "../../ssh/shell.ts";
import {
  ACTS_WITHOUT_COMMANDS,
  defineFunction,
  DiagnosticError,
  Dict,
  dict,
  listOf,
  numeric,
  reasonOf,
  sh,
  str,
  text,
  truthy,
  type Value,
  z,
} from "../api.ts";
import { discreetly } from "../shared/file/download.ts";

const NOT_FOUND = 127;

export const queryArguments = z.object({
  url: text.pipe(z.string().regex(/^https?:\/\//i, "must start with http:// or https://")),
  method: text.default("GET"),
  params: dict.nullish().describe("Values for the query string."),
  data: z.union([text, dict], "must be text or a mapping").nullish().describe("The body. A mapping is sent as a form."),
  header_dict: dict.nullish().describe("Headers, as a mapping."),
  header_list: listOf(text).nullish().describe('Headers, each as "Name: value".'),
  username: text.nullish(),
  password: text.nullish(),
  decode: truthy.default(false).describe('Give the data in the body too, as "dict".'),
  decode_type: z.enum(["auto", "json", "yaml", "plain"], "must be auto, json, yaml or plain").default("auto"),
  status: truthy.default(false).describe('Give the status code too, as "status".'),
  text: truthy.default(false).describe('Give the body as "text" too.'),
  verify_ssl: truthy.default(true).describe("Check the server's certificate."),
  ca_bundle: text.nullish().describe("A file of trusted certificates on the host."),
  raise_error: truthy.default(true).describe('Report a status of 400 or more as "error".'),
  timeout: numeric.default(3600).describe("Seconds to wait for the whole answer."),
  backend: z.enum(["tornado", "requests", "urllib2"]).optional().describe("Accepted. The host's curl is always used."),
});
type Query = z.output<typeof queryArguments>;

const formOf = (fields: Dict): string =>
  new URLSearchParams(Array.from(fields, ([name, value]): [string, string] => [str(name), str(value)])).toString();

export const urlOf = ({ url, params }: Query): string =>
  params?.size ? `${url}${url.includes("?") ? "&" : "?"}${formOf(params)}` : url;

export const bodyOf = ({ method, data }: Query): string | null | undefined =>
  method === "GET" ? undefined : data instanceof Dict ? formOf(data) : data;

export const headersOf = (query: Query): string[] => [
  ...Array.from(query.header_dict ?? [], (header) => header.map(str).join(": ")),
  ...(query.header_list ?? []),
];

/** Builds the configuration that curl reads from stdin, which keeps passwords and tokens off its command line. */
function curlConfig(query: Query): string {
  const settings: [name: string, value: string | null | undefined][] = [
    ["url", urlOf(query)],
    ["request", ["GET", "HEAD"].includes(query.method) ? undefined : query.method],
    ["data-raw", bodyOf(query)],
    ["user", query.username && `${query.username}:${query.password ?? ""}`],
    ["cacert", query.ca_bundle],
    ["max-time", String(query.timeout)],
    ...headersOf(query).map((header): [string, string] => ["header", header]),
  ];
  const quoted = (value: string): string =>
    value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n").replaceAll("\r", "\\r");
  const switches = [!query.verify_ssl && "insecure", query.method === "HEAD" && 'head\noutput = "/dev/null"'];
  return [...settings.map(([name, value]) => value && `${name} = "${quoted(value)}"`), ...switches]
    .filter(Boolean)
    .join("\n");
}

function decoded(body: string, contentType: string, { url, decode_type: asked }: Query): Value | undefined {
  const format = asked === "auto" ? /json|yaml/.exec(contentType)?.[0] : asked;
  const source = { file: `the answer of ${new URL(url).host}` };
  if (format === "json") return readJson(body, source);
  return format === "yaml" ? loadYaml(body, source).value : undefined;
}

export function resultOf(body: string, status: bigint, contentType: string, query: Query): Dict {
  if (status >= 400n && query.raise_error) {
    return Dict.of({ status, error: `HTTP ${status}: ${STATUS_CODES[Number(status)] ?? "Unknown"}`, body });
  }
  const data = query.decode ? decoded(body, contentType, query) : undefined;
  const showsText = query.text || (query.decode && data === undefined);
  return Dict.of({ body, status: query.status ? status : undefined, text: showsText ? body : undefined, dict: data });
}

export const httpFunctions = [
  defineFunction("http.query", {
    ...ACTS_WITHOUT_COMMANDS,
    secretArgs: ["password", "header_dict", "header_list"],
    summary: "Makes an HTTP request from the host, with its curl.",
    args: queryArguments,
    async run(query, context) {
      const command = sh`curl -q -sSLg --connect-timeout 20 -w '\n%{http_code} %{content_type}' -K -`;
      const reply = await (
        await context.shell()
      ).run(discreetly(query.url, command), { stdin: Buffer.from(curlConfig(query)) });
      if (reply.code === NOT_FOUND) {
        throw new DiagnosticError({
          code: "missing-tool",
          cause: "http.query needs curl on the host.",
          fix: "Install it.",
        });
      }
      if (reply.truncated) {
        throw new DiagnosticError({
          code: "limit-exceeded",
          cause: `The answer is over ${MAX_OUTPUT_BYTES / 2 ** 20} MiB.`,
        });
      }
      if (reply.code !== 0)
        return Dict.of({ status: query.status ? 0n : undefined, error: withoutUrlSecrets(reasonOf(reply)) });
      const output = reply.stdout.toString();
      const end = output.lastIndexOf("\n");
      const trailer = output.slice(end + 1);
      return resultOf(output.slice(0, end), BigInt(trailer.slice(0, 3)), trailer, query);
    },
  }),
];
