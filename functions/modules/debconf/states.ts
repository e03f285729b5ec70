import { text as textOf } from "node:stream/consumers";
import { renderTemplate, variablesFrom } from "../../language/sls/render.ts";
import {
  anyValue,
  defineFact,
  defineState,
  DiagnosticError,
  Dict,
  dict,
  type FactReader,
  isTruthy,
  linesOf,
  type Plan,
  sh,
  str,
  templateEngine,
  text,
  unchanged,
  z,
} from "../api.ts";
import { requireSaltUrl } from "../cp/tree-functions.ts";
import { treeFileOf } from "../pkg/fetch.ts";
import { sentences } from "../pkg/reports.ts";
import { patiently, waitsAmong } from "../pkg/tools.ts";

const TYPES = ["boolean", "error", "multiselect", "note", "password", "select", "string", "text", "title"] as const;

interface Answer {
  owner: string;
  question: string;
  type: string;
  value: string;
}

/** Reads a question's answer from the database's files, because debconf's own tools take its lock or hide passwords. */
const valueFact = defineFact<string | undefined>({
  describe: (question) => `read the answer to ${question}`,
  ask: (questions) => sh`cd /var/cache/debconf && for question in ${questions}; do
      question=$question awk '
        /^Name: / { isWanted = substr($0, 7) == ENVIRON["question"]; if (isWanted) found = "=" }
        isWanted && /^Value: / { found = "=" substr($0, 8) }
        END { print found }' config.dat passwords.dat || exit
    done`,
  parse: (output) => linesOf(output).map((line) => (line ? line.slice(1) : undefined)),
});

async function pendingAmong(answers: readonly Answer[], host: FactReader): Promise<Answer[]> {
  const values = await Promise.all(answers.map(({ question }) => host.read(valueFact(question))));
  return answers.filter(({ value }, index) => value !== values[index]);
}

function planAnswers(answers: readonly Answer[], pending: readonly Answer[]): Plan {
  if (pending.length === 0) return unchanged("All specified answers are already set");
  const kept = answers.filter((answer) => !pending.includes(answer)).map(({ question }) => `${question} `);
  const comment = kept.length > 0 ? `Unchanged answers: ${kept.join("")}` : "";
  const shown = ({ type, value }: Answer): string => (type === "password" ? "(password hidden)" : value);
  const changes = (describe: (answer: Answer) => string): Dict =>
    new Dict(pending.map((answer) => [answer.question, describe(answer)]));
  const lines = pending.map(({ owner, question, type, value }) => `${owner} ${question} ${type} ${value}\n`);
  const setting = patiently(sh`printf '%s\n' "$answers" | debconf-set-selections`, "is locked by another process");
  return {
    actions: [{ run: sh`answers=$(cat); ${setting}`, stdin: Buffer.from(lines.join("")) }],
    preview: () => ({ result: null, comment, changes: changes((answer) => `New value: ${shown(answer)}`) }),
    // debconf's complaints are not passed on, because they quote the lines, passwords included.
    async conclude(replies, host) {
      const failed = await pendingAmong(pending, host);
      return {
        result: failed.length === 0,
        comment: sentences([
          failed.length > 0 ? "Some settings failed to be applied." : comment,
          ...waitsAmong(replies),
        ]),
        changes: changes((answer) => (failed.includes(answer) ? "Failed to set!" : shown(answer))),
      };
    },
  };
}

const word = text.pipe(z.string().regex(/^[^\s#]\S*$/, "must be one word"));

const setting = z
  .object({
    question: word,
    type: z.enum(TYPES, `needs a "type" for each question: ${TYPES.join(", ")}`),
    value: anyValue,
  })
  .transform(({ question, type, value }) => ({
    question,
    type,
    value: type === "boolean" ? String(isTruthy(value) && !/^false$/i.test(str(value))) : str(value ?? ""),
  }))
  .refine(
    ({ value }) => !/[\r\n]|\\(n|$)/.test(value),
    "has a value that debconf cannot keep: one with a line break, \\n or a final backslash",
  );

const set = defineState("debconf.set", {
  secretChanges: true,
  summary: "Keeps the answers to a Debian package's questions.",
  args: z.object({
    name: word.describe("The package that asks."),
    data: dict
      .transform((given) =>
        Array.from(given, ([question, fields]): unknown =>
          fields instanceof Dict ? { question, type: fields.get("type"), value: fields.get("value") } : { question },
        ),
      )
      .pipe(z.array(setting))
      .describe("For each question, its type and value."),
  }),
  async probe({ name, data }, host) {
    const answers = data.map((answer) => ({ ...answer, owner: name }));
    return { answers, pending: await pendingAmong(answers, host) };
  },
  plan: (_args, { answers, pending }) => planAnswers(answers, pending),
});

/** Parses a file of debconf selections. Of several answers to a question, the last one counts. */
function answersIn(selections: string, source: string): Answer[] {
  const answers = new Map<string, Answer>();
  for (const line of selections.replace(/\\\r?\n\s*/g, " ").split(/\r?\n/)) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [, owner = "", question = "", type = "", value = ""] = /^\s*(\S+)\s+(\S+)\s+(\S+)\s?(.*)$/.exec(line) ?? [];
    if (!TYPES.some((known) => known === type)) {
      const cause = `${source} has a line for "${line.trim().split(/\s/)[0]}" that is not OWNER QUESTION TYPE VALUE.`;
      throw new DiagnosticError({ code: "bad-selections", cause, fix: `The types are ${TYPES.join(", ")}.` });
    }
    answers.set(question, { owner, question, type, value });
  }
  return [...answers.values()];
}

const setFile = defineState("debconf.set_file", {
  secretChanges: true,
  summary: "Keeps the answers that a file of debconf selections gives.",
  args: z.object({
    source: text.pipe(z.string().startsWith("salt://", "must be a salt:// path")).describe("The file."),
    template: templateEngine.optional().describe("Render it with jinja or py."),
    context: dict.nullish().describe("Variables for the template."),
    defaults: dict.nullish().describe("Variables for the template, which context overrides."),
  }),
  takesAnything: "template",
  async probe({ source, template, context, defaults }, host) {
    const turn = await host.turn();
    const file = treeFileOf(source, turn);
    // Salt gives a template `defaults` only as a variable of that name.
    const variables = new Dict([
      ...turn.extras,
      ["defaults", defaults ?? new Dict()],
      ...variablesFrom(new Dict([...(defaults ?? []), ...(context ?? [])]), template),
    ]);
    const selections = template
      ? await renderTemplate(
          await turn.context.renderInputs(),
          requireSaltUrl(source, turn.environment),
          variables,
          template,
        )
      : await textOf(file.stream());
    const answers = answersIn(selections, source);
    return { answers, pending: await pendingAmong(answers, host) };
  },
  plan: (_args, { answers, pending }) => planAnswers(answers, pending),
});

export const debconfStates = [set, setFile];
