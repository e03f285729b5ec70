import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { DiagnosticError } from "../../../functions/errors/diagnostic.ts";
import { renderFile, renderTemplate } from "../../../functions/language/sls/render.ts";
import { Dict } from "../../../functions/language/values/value.ts";
import { inputsFor, mistakesOf } from "./inputs.ts";
import filters from "./recorded/filters.json";

const render = (text, files = {}, extras = {}) =>
  renderTemplate(
    inputsFor({ base: { ...files, "web/t": text } }, extras),
    { environment: "base", path: "web/t" },
    new Dict(),
    "jinja",
  );

describe("Salt's filters and tests", () => {
  beforeAll(() => void vi.stubEnv("TZ", "UTC"));
  afterAll(() => void vi.unstubAllEnvs());

  test.each(filters.filter(([, answer]) => answer !== null))("%s", async (expression, answer) => {
    expect(await render(`{{ ${expression} }}`)).toBe(answer);
  });

  test.each(filters.filter(([, answer]) => answer === null))("%s is refused", async (expression) => {
    await expect(render(`{{ ${expression} }}`)).rejects.toThrow(DiagnosticError);
  });

  test("one that is missing is refused by name, when it is reached", async () => {
    await expect(render("{{ 'a' | json_query('b') }}")).rejects.toThrow("Salt's filter 'json_query' is not supported");
    expect(await render("{% for x in [] %}{{ x | json_query('b') }}{% endfor %}ok")).toBe("ok");
  });

  test("ifelse takes the value after the first target that matches", async () => {
    expect(await render("{{ ifelse('db*', 1, false, 2, 'G@os:Debian', 3, 4) }} {{ ifelse('db*', 1, 2) }}")).toBe("3 2");
  });

  test("the clock is the one given", async () => {
    expect(await render("{{ none | strftime('%F %R') }}", {}, { now: () => new Date(86_460_000) })).toBe(
      "1970-01-02 00:01",
    );
  });
});

describe("a file template", () => {
  test.each([
    ["a\n", "a\n"],
    ["a", "a"],
    ["a\n\n", "a\n\n"],
    ["a\r\nb\r\n", "a\nb\n"],
    ["{% if false %}a{% endif -%}\n", "\n"],
  ])("%j keeps Salt's final newline", async (text, rendered) => {
    expect(await render(text)).toBe(rendered);
  });

  test("shares its variables with what it imports", async () => {
    const inputs = inputsFor({ base: { m: "{% set v = port %}" } });
    const from = { text: "{% from 'm' import v %}{{ v }} {{ sls is defined }}", origin: "contents" };
    expect(await renderTemplate(inputs, from, Dict.of({ port: 80n }), "jinja")).toBe("80 False");
  });

  test("takes Jinja settings from a header, and keeps its line numbers", async () => {
    const body = "{% if true %}\na\n{% endif %}\nb";
    expect(await render(`#jinja2: {"trim_blocks": true}\n${body}`)).toBe("a\nb");
    expect(await render(`#jinja2: {"lstrip_blocks": true}\n${body}`)).toBe("\na\n\nb");
    expect(await mistakesOf(() => render('#jinja2: {"trim_blocks": true}\n\n{{ x }}'))).toEqual([
      "states/web/t:3 undefined-variable",
    ]);
    await expect(render('#jinja2: {"trim_block": true}\n')).rejects.toThrow('Did you mean "trim_blocks"?');
  });

  test("cannot change the settings of the run", async () => {
    const inputs = inputsFor({}, { options: { nodegroups: { a: "b" } } });
    await renderTemplate(inputs, { text: "{% do opts.nodegroups.clear() %}", origin: "t" }, new Dict(), "jinja");
    expect(inputs.options.get("nodegroups").size).toBe(1);
  });

  test("must be UTF-8", async () => {
    expect(await mistakesOf(() => render(Buffer.from([0xff])))).toEqual(["states/web/t not-text"]);
  });
});

describe("imports", () => {
  test.each(["web/x", "salt://web/x", "./x", "../web/x"])("find %s", async (name) => {
    expect(await render(`{% include '${name}' %}`, { "web/x": "\ufefffound\n" })).toBe("found");
  });

  test.each(["../../x", "/etc/passwd", "web/../../x"])("do not find %s", async (name) => {
    expect(await mistakesOf(() => render(`{% include '${name}' %}`, { x: "" }))).toEqual([
      "states/web/t:1 template-not-found",
    ]);
  });

  test("suggest the likely file", async () => {
    await expect(render("{% import './mapp.jinja' as m %}", { "web/map.jinja": "" })).rejects.toThrow(
      'Did you mean "web/map.jinja"?',
    );
  });

  test("blame a mistake in imported YAML on its own line", async () => {
    const files = { "d.yaml": "{% set x = 1 %}\na: 1\na: 2\n" };
    expect(await mistakesOf(() => render("{% import_yaml 'd.yaml' as d %}", files))).toEqual([
      "states/d.yaml:3 duplicate-key",
    ]);
  });
});

describe("salt functions", () => {
  test("may pause the render", async () => {
    expect(await render("{{ salt.cmd.run('x') }}", {}, { functions: { "cmd.run": async () => "ran" } })).toBe("ran");
  });

  test("get a suggestion when misspelt", async () => {
    await expect(render("{{ salt['test.eho']('x') }}")).rejects.toThrow('Did you mean "test.echo"?');
  });

  test("cannot render without end", async () => {
    const again = () => renderFile(inputs, { environment: "base", path: "a.sls" });
    const inputs = inputsFor(
      { base: { "a.sls": "{{ salt.slsutil.renderer() }}" } },
      { functions: { "slsutil.renderer": again } },
    );
    await expect(again()).rejects.toThrow("more than 20 deep");
  });
});
