import fc from "fast-check";
import { expect, test } from "vitest";
import { render } from "./requested.ts";

/** Each step rewrites the variable `v`, and has the same rewriting in JavaScript beside it. */
const reversed = (text) => [...text].toReversed().join("");
const same = (text) => text;
const set = (expression) => `{% set v = ${expression} %}`;
const STEPS = [
  [set("v | upper"), (text) => text.toUpperCase()],
  [set("v | reverse"), reversed],
  [set("v[::-1]"), reversed],
  [set("v[1:] ~ v[:1]"), (text) => text.slice(1) + text.slice(0, 1)],
  [set("v | replace('_', ',')"), (text) => text.replaceAll("_", ",")],
  [set("v.replace('_', '\\n')"), (text) => text.replaceAll("_", "\n")],
  [set("v.split('_') | join"), (text) => text.replaceAll("_", "")],
  [set("v | regex_replace('_', ': ')"), (text) => text.replaceAll("_", ": ")],
  [set("'p%sq' % v"), (text) => `p${text}q`],
  [set("'p{}'.format(v)"), (text) => `p${text}`],
  [set("v + 'q'"), (text) => `${text}q`],
  [set("v | list | join"), same],
  [set("[v] | map('lower') | first"), (text) => text.toLowerCase()],
  [set("({'k': v} | json | load_json).k"), same],
  [set("v | base64_encode | base64_decode"), same],
  [set("salt['test.echo']('p' ~ v)"), (text) => `p${text}`],
  [set("salt['slsutil.merge']({'k': 1}, {'k': v}).k"), same],
  [`{% macro m(w) %}p{{ w }}{% endmacro %}${set("m(v)")}`, (text) => `p${text}`],
  ["{% set v %}{% for c in v %}{{ c }}{% endfor %}q{% endset %}", (text) => `${text}q`],
  ["{% set v %}{% filter lower %}p{{ v }}{% endfilter %}{% endset %}", (text) => `p${text.toLowerCase()}`],
  [`{% load_yaml as d %}k: {{ v | json }}{% endload %}${set("d.k")}`, same],
  [`{% set l = [] %}{% do l.append(v ~ 'q') %}${set("l | join")}`, (text) => `${text}q`],
];

/** Each place is where `v` is printed, with the data that it must give. */
const SAFE_PLACES = [
  ["{{ v | json }}", same],
  ["{{ v | tojson }}", same],
  ["{{ v | yaml_dquote }}", same],
  ["{{ v | yaml_encode }}", same],
  ["|-\n  p{{ (v ~ 'q') | indent(2) }}", (text) => `p${text}q`],
  ["{{ {'k': [v]} | json }}", (text) => ({ k: [text] })],
  ["\n  {{ {'j': 1, 'k': v} | yaml(False) | indent(2) }}", (text) => ({ j: 1, k: text })],
  ["{{ {'k': [v]} | yaml }}", (text) => ({ k: [text] })],
];
const PLACES = [
  ["{{ v }}", same],
  ["p{{ v }}q", (text) => `p${text}q`],
  ['"{{ v }}"', same],
  ["'{{ v }}'", same],
  ["[{{ v }}, q]", (text) => [text, "q"]],
  ["{k: {{ v }}}", (text) => ({ k: text })],
  ["\n  - {{ v }}\n  - q", (text) => [text, "q"]],
  ["\n  {{ v }}: q", (text) => ({ [text]: "q" })],
  ["{{ [v] }}", (text) => [text]],
  ["{{ '[%s]' % v }}", (text) => [text]],
  ["{{ v | yaml_squote }}", same],
  ["'{{ v | json }}'", (text) => JSON.stringify(text)],
  ["p # {{ v }}", () => "p"],
  ["|-\n  {{ v }}", same],
  ["|-\n  {{ v | indent(2) }}", same],
  ["|-\n  p\n  {{ v | indent(2) }} q", (text) => `p\n${text} q`],
  [">-\n  {{ v | indent(2) }}", same],
];

const PIECES = [..."\n\t \"'\\,:#{}[]&*|>!%?~_-ab".split(""), ": ", " #", "- ", "\n  ", "\\n", "''", "\nevil: "];
const awkward = fc.array(fc.constantFrom(...PIECES), { maxLength: 5 });
const values = fc.tuple(awkward, awkward).map(([before, after]) => [...before, "c", ...after].join(""));
const steps = fc.array(fc.constantFrom(...STEPS), { maxLength: 3 });

function caseOf(chosen, [place, dataOf], x) {
  const text = chosen.reduce((rewritten, [, rewrite]) => rewrite(rewritten), x);
  const sls = `${set("pillar.x")}${chosen.map(([step]) => step).join("")}\na: ${place}\nz: end\n`;
  // The line breaks that end a value may end its line too.
  const wanted = [text, text.replace(/\n+$/, "")].map((each) => ({ a: dataOf(each), z: "end" }));
  return { rendered: render(sls, x), wanted };
}

test("any template either keeps an awkward value whole and in its place, or is refused", async () => {
  const counts = { kept: 0, refused: 0 };
  const property = fc.asyncProperty(steps, fc.constantFrom(...PLACES), values, async (chosen, place, x) => {
    const { rendered, wanted } = caseOf(chosen, place, x);
    const result = await rendered.catch((error) => error.diagnostics.map(({ code }) => code).join());
    expect([...wanted, "request-injection"]).toContainEqual(result);
    counts[result === "request-injection" ? "refused" : "kept"]++;
  });
  await fc.assert(property, { seed: 17, numRuns: 600 });
  expect(Math.min(counts.kept, counts.refused)).toBeGreaterThan(60);
});

test.each([
  ["a safe form, whatever the value", SAFE_PLACES, values],
  ["a plain value, wherever it is", PLACES, fc.stringMatching(/^c[a-d\d.-]{0,8}c$/)],
])("no template is refused for %s", (_, places, xs) =>
  fc.assert(
    fc.asyncProperty(steps, fc.constantFrom(...places), xs, async (chosen, place, x) => {
      const { rendered, wanted } = caseOf(chosen, place, x);
      expect(await rendered).toEqual(wanted[0]);
    }),
    { seed: 17, numRuns: 200 },
  ),
);
