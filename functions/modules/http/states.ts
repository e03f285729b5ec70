import { omit } from "es-toolkit";
import { compilePattern } from "../../language/values/regex.ts";
import {
  anyValue,
  defineState,
  Dict,
  numeric,
  type Plan,
  type Prober,
  refusal,
  type Report,
  type StateContext,
  str,
  text,
  type Value,
  z,
} from "../api.ts";
import { repeat } from "../shared/repeat.ts";
import { queryArguments } from "./functions.ts";

const { url, ...passedOn } = omit(queryArguments.shape, ["status", "text"]);

const args = z.object({
  name: url.describe("The URL."),
  match: text.optional().describe("What the body must hold."),
  match_type: z.enum(["string", "pcre"], "must be string or pcre").default("string").describe("How to read match."),
  status: anyValue.optional().describe("The status code that the answer must have."),
  status_type: z
    .enum(["string", "list", "pcre"], "must be string, list or pcre")
    .default("string")
    .describe("How to read status."),
  wait_for: numeric.default(0).describe("Seconds for which to try again."),
  request_interval: numeric.default(1).describe("Seconds between two tries."),
  ...passedOn,
});
type Arguments = z.output<typeof args>;

/** What Salt's `http.query` takes, and ours does not. */
const unsupported = `auth cert cookie_format cookie_jar cookies data_file data_render decode_out formdata
  formdata_fieldname formdata_filename header_file header_render headers_out persist_session port session_cookie_jar
  stream template_dict test_url text_out agent`.split(/\s+/);

function judge({ match, match_type: matchType, status, status_type: statusType }: Arguments, answer: Dict): Report {
  const [body, code] = [str(answer.get("text") ?? ""), str(answer.get("status") ?? "")];
  const finds = (pattern: string, subject: string): boolean => compilePattern(pattern).search(subject) !== undefined;
  const tests: [what: string, isMet: boolean][] = [];
  if (match !== undefined && matchType === "pcre") tests.push([`Match pattern "${match}"`, finds(match, body)]);
  else if (match !== undefined) tests.push([`Match text "${match}"`, body.includes(match)]);
  if (status !== undefined && statusType === "pcre")
    tests.push([`Status pattern "${str(status)}"`, finds(str(status), code)]);
  else if (status !== undefined) {
    const isMet = (statusType === "list" ? [status].flat() : [status]).some((it) => str(it) === code);
    tests.push([`Status ${isMet ? code : str(status)}`, isMet]);
  }
  const result = tests.every(([, isMet]) => isMet);
  const notes = tests.map(([what, isMet]) => `${what} was ${isMet ? "" : "not "}found.`);
  const why = result ? [] : [answer.has("error") ? str(answer.get("error")!) : `The status was ${code}.`];
  return { result, comment: [...notes, ...why].join(" ") };
}

function plan(given: Arguments, turn: StateContext): Plan {
  if (given.match === undefined && given.status === undefined)
    return refusal("Either match text (match) or a status code (status) is required.");
  const query = Object.fromEntries(Object.keys(passedOn).map((key) => [key, Reflect.get(given, key) as Value]));
  const call = { function: "http.query", args: [given.name], kwargs: Dict.of({ ...query, text: true, status: true }) };
  const attempt = async (): Promise<Report> => judge(given, (await turn.act(call)).value as Dict);
  return {
    actions: [],
    preview: () => ({ result: null, comment: "The request would be made. (TEST MODE)" }),
    conclude: () => repeat(attempt, { timeout: given.wait_for, period: given.request_interval }, turn),
  };
}

const common = {
  runsNoCommand: true,
  unsupported,
  probe: (_given: Arguments, host: Prober) => host.turn(),
  plan,
} as const;

export const httpStates = [
  defineState("http.query", { ...common, summary: "Makes an HTTP request from the host, and tests the answer.", args }),
  defineState("http.wait_for_successful_query", {
    ...common,
    summary: "As http.query, until the answer passes.",
    args: args.extend({ wait_for: numeric.default(300).describe("Seconds for which to try again.") }),
  }),
];
