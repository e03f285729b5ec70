import { describe, expect, test } from "vitest";
import { DiagnosticError } from "../../../functions/errors/diagnostic.ts";
import { compileHigh } from "../../../functions/language/sls/high.ts";
import { compileLow } from "../../../functions/language/sls/low.ts";
import { compilePillar } from "../../../functions/language/sls/pillar.ts";
import { matchTop } from "../../../functions/language/sls/top.ts";
import { dictFromPlain, toPlain } from "../../../functions/language/values/plain.ts";
import { inputsFor, mistakesOf } from "./inputs.ts";
import trees from "./recorded/trees.json";

async function show({ show: what, states = {}, pillar: pillarTree = {}, options }) {
  const pillar = await compilePillar(inputsFor(pillarTree, { options }));
  if (what === "pillar") return toPlain(pillar);
  const inputs = { ...inputsFor(states, { options }), pillar };
  if (what === "top") return Object.fromEntries(await matchTop(inputs));
  return compileLow(await compileHigh(inputs, { kind: "highstate" })).map(({ data }) => toPlain(data));
}

const high = (files) => compileHigh(inputsFor({ base: files }), { kind: "sls", names: ["a"] });

function savedOnWindows(tree = {}) {
  const resave = (files) =>
    Object.entries(files).map(([path, text]) => [path, `\ufeff${text.replace(/\r?\n/g, "\r\n")}`]);
  return Object.fromEntries(Object.entries(tree).map(([name, files]) => [name, Object.fromEntries(resave(files))]));
}

describe("as in Salt", () => {
  for (const tree of trees.filter(({ expected }) => expected !== null)) {
    test(tree.name, async () => {
      expect(await show(tree)).toEqual(tree.expected);
      const resaved = { ...tree, states: savedOnWindows(tree.states), pillar: savedOnWindows(tree.pillar) };
      expect(await show(resaved)).toEqual(tree.expected);
    });
  }

  for (const tree of trees.filter(({ expected }) => expected === null)) {
    test(`refuses ${tree.name}`, () => expect(show(tree)).rejects.toThrow(DiagnosticError));
  }
});

describe("mistakes", () => {
  test("in every file are reported at once, at the line that the author wrote", async () => {
    const files = {
      "a.sls": "include:\n  - b\n  - c\n  - d\n  - gone\nx:\n  test.nop:\n    - require: y\n",
      "b.sls": "{% for n in range(3) %}\nb{{ n }}: test.nop\n{% endfor %}\nx: test.nop\n",
      "c.sls": "{% from 'map.jinja' import m %}",
      "d.sls": "{% from 'map.jinja' import m %}",
      "map.jinja": "\n{% set m = nothing.here %}",
    };
    expect(await mistakesOf(() => high(files))).toEqual([
      "states/b.sls:4 duplicate-id",
      "states/map.jinja:2 undefined-variable",
      "states/a.sls:5 missing-sls",
      "states/a.sls:8 bad-state",
    ]);
  });

  test("in a name come with the likely one", async () => {
    await expect(high({ "a.sls": "include: [ngnix]", "nginx/init.sls": "" })).rejects.toThrow('Did you mean "nginx"?');
    const compiled = await high({ "a.sls": "nginx: test.nop\nx:\n  test.nop:\n    - watch_in: [test: ngnix]" });
    expect(() => compileLow(compiled)).toThrow(/states\/a.sls:4.*ngnix[^]*Did you mean "nginx"/);
  });

  test("in a top file's target are warnings, but an unknown matcher is an error", async () => {
    const warnings = [];
    const warn = ({ at, code }) => warnings.push(`${at.line} ${code}`);
    const inputs = inputsFor({ base: { "top.sls": "base:\n  'a or': [x]\n  b: [match: grian, y]" } }, { warn });
    expect(await mistakesOf(() => matchTop(inputs))).toEqual(["states/top.sls:3 unknown-matcher"]);
    expect(warnings).toEqual(["2 bad-target"]);
  });

  test("include pillar settings that we lack", async () => {
    await expect(compilePillar(inputsFor({}, { options: { pillar_opts: true } }))).rejects.toThrow("pillar_opts");
  });
});

test("a host that no top file matches differs from one whose files are empty", async () => {
  const matched = async (target) => {
    const inputs = inputsFor({ base: { "top.sls": `base: {${target}: [a]}`, "a.sls": "" } });
    return (await compileHigh(inputs, { kind: "highstate" })).matched;
  };
  expect([await matched("web-1"), await matched("db-1")]).toEqual([true, false]);
});

test("top files match on trusted grains alone", async () => {
  const inputs = inputsFor(
    { base: { "top.sls": "base: {'G@role:db': [a]}" } },
    { grains: dictFromPlain({ role: "db" }) },
  );
  expect((await matchTop(inputs)).size).toBe(0);
});

test("a low state knows where it and its arguments were written", async () => {
  const files = {
    "a.sls": "include: [b]\nextend:\n  x:\n    test:\n      - v: 2",
    "b.sls": "\nx:\n  test.nop:\n    - u: 1",
  };
  const [state] = compileLow(await high(files));
  const places = [undefined, "u", "v", "absent"].map((argument) => state.position(argument));
  expect(places.map(({ file, line }) => `${file}:${line}`)).toEqual([
    "states/b.sls:2",
    "states/b.sls:4",
    "states/a.sls:5",
    "states/b.sls:2",
  ]);
});

test("compileLow takes exclusions, and leaves the high state as it was", async () => {
  const compiled = await high({
    "a.sls": "include: [b]\nx: {test.nop: [require: [z]]}\ny: {test.nop: [require_in: [x]]}",
    "b.sls": "z: test.nop",
  });
  const before = toPlain(compiled.data);
  const idsWithout = (exclude) => compileLow(compiled, { exclude }).map(({ id }) => id);
  expect(idsWithout("b,c")).toEqual(["x", "y"]);
  expect(idsWithout([dictFromPlain({ id: "y" })])).toEqual(["z", "x"]);
  expect(toPlain(compiled.data)).toEqual(before);
});
