import { createMessage, encrypt, generateKey } from "openpgp";
import { describe, expect, test } from "vitest";
import { dictFromPlain, fromPlain } from "../../../functions/language/values/plain.ts";
import { call, sessionOf } from "../../modules/session.ts";
import { mistakesOf } from "./inputs.ts";
import { render } from "./requested.ts";

const STATE = "acme\nevil:\n  cmd.run: [name: touch /evil]";
const BLOCK = "a: |\n  ";

describe("a value from a VM's request", () => {
  test.each([
    ["unquoted", "a: {{ pillar.x }}", STATE],
    ["after other text", "a: hello {{ pillar.x }}", STATE],
    ["joined to other text", "a: {{ 'hello ' ~ pillar.x }}", STATE],
    ["with carriage returns", "a: {{ pillar.x }}", STATE.replaceAll("\n", "\r")],
    ["after lines that end in CRLF", "{{ '# c\\r\\n' * 30 }}a: {{ pillar.x }}", "b #c"],
    ["in lower case", "a: {{ pillar.x | lower }}", STATE.toUpperCase()],
    ["with characters replaced", "a: {{ pillar.x | replace('-', '') }}", STATE.split("").join("-")],
    ["cut short", "a: {{ pillar.x[:14] }}", "acme\nevil: b and more"],
    ["quoted for a shell", "a: echo {{ pillar.x | quote }}", "a\nevil: cmd.run\nb: c"],
    ["in double quotes", 'a: "{{ pillar.x }}"', 'acme"\nevil: cmd.run\nb: "'],
    ["in single quotes", "a: {b: '{{ pillar.x }}'}", "x', runas: 'root"],
    ["as JSON in single quotes", "a: {b: '{{ pillar.x | json }}'}", "x', runas: 'root"],
    ["as JSON after a path", "a: {b: ./{{ pillar.x | json }} }", "x, runas: root"],
    ["through JSON and back", "a: {{ pillar.x | json | load_json }}", STATE],
    ["in a block with no indent", `${BLOCK}{{ pillar.x }}`, STATE],
    ["in a comment", "# For {{ pillar.x }}\na: b", STATE],
    ["as a state's ID", "{{ pillar.x }}: test.nop", "evil: cmd.run\nb"],
    ["as an item of a list", "a:\n- {{ pillar.x }}", "nginx\n- evil"],
    ["in brackets", "a: [{{ pillar.x }}]", "a, b"],
    ["as a mapping", "a: {{ pillar.x }}", "{source: /etc/shadow}"],
    ["as an alias", "b: &secret c\na: {{ pillar.x }}", "*secret"],
    ["with a comment that would cut it short", "a: {{ pillar.x }}", "pass #word"],
    ["as a key", "{% for key in pillar.x %}a: {{ key }}{% endfor %}", { [STATE]: 1 }],
    ["in a printed mapping", "a: {{ pillar.x }}", { k: `x"', evil: y, z: w` }],
    ["through a function", "a: {{ salt['test.echo'](pillar.x) }}", STATE],
    ["through traverse", "a: {{ pillar | traverse('x:b') }}", { b: STATE }],
    ["as the default of traverse", "a: {{ {} | traverse('b', 'c ' ~ pillar.x) }}", STATE],
    ["in lists that are added", "a: {{ (['b'] + pillar.x)[1] }}", [STATE]],
    ["in a list with a default", "a: {{ (pillar.x | default([]))[0] }}", [STATE]],
    ["in a macro", "{% macro m(v) %}a: {{ v }}{% endmacro %}b:\n{{ m(pillar.x) | indent(2, true) }}", STATE],
    ["beside a macro", "{% macro m() %}a: {% endmacro %}{{ m() ~ pillar.x }}", STATE],
    ["in a captured block", "{% set b %}a: {{ pillar.x }}{% endset %}{{ b }}", STATE],
    ["in load_yaml", "{% load_yaml as b %}a: {{ pillar.x }}{% endload %}{{ b | json }}", STATE],
    ["as a list's item with no letters", "a:\n- /home/{{ pillar.x }}", "\n- /"],
    ["as a list's item at its start", "a:\n- /home/{{ pillar.x }}", "\n- /var/lib/mysql"],
    ["as a list's item at its end", "a:\n- /home/{{ pillar.x }}/etc", "customer\n- "],
    ["as a list of its own", "a:\n- {{ pillar.x }}", "- b"],
    ["short, and joined to other text", "a:\n- {{ '/home/' ~ pillar.x | lower }}", "B\n- /etc"],
    ["short, in brackets", "a: [{{ 'python3-' ~ pillar.x }}]", "b,nc"],
    ["short, with a comment", "a: {{ 'password=' ~ pillar.x }}", "b #c"],
    ["short, in a macro", "{% macro m(v) %}- /home/{{ v }}{% endmacro %}a:\n{{ m(pillar.x) }}", "\n- /"],
    ["after a letter whose lower case is longer", "a:\n- İİİİ\n- {{ pillar.x }}/etc/x", "b\n- "],
    ["as a short piece", "a:{% for v in pillar.x.split(',') %}\n- /home/{{ v }}{% endfor %}", "alice,b\n- /"],
    ["put together from short items", "a: {{ pillar.x | join(' ') }}", ["b\nc:", "cmd.run"]],
    ["decoded from base64", "a: {{ pillar.x | base64_decode }}", btoa(STATE)],
    ["decoded from JSON's escapes", "a: {{ (pillar.x | load_json).b }}", '{"b": "c\\u000aevil\\u003a cmd.run"}'],
    ["decoded from JSON that is not YAML", "a: {{ (pillar.x | load_json)[0] }}", '["c\\u000ad\\u003a e", "\x7f"]'],
    ["read from bytes", "a: [{{ (pillar.x | base64_decode | load_json)[0] }}]", btoa('["b,\xff"]')],
    ["decoded twice", "a: {{ (pillar.x | base64_decode | load_yaml).b }}", btoa('b: "c\\x0aevil\\x3a cmd.run"')],
    ["short, with a letter replaced", "a: [b{{ pillar.x | replace('_', ',') }}c]", "_"],
    ["short, and reversed", "a: [{{ pillar.x | reverse }}]", "b,c"],
    ["short, in slices", "a: [{{ pillar.x[0] }}{{ pillar.x[2] }}{{ pillar.x[4] }}]", "b.,.c"],
    ["split and joined", "a: [{{ pillar.x.split('-') | join }}]", "b-,-c"],
    ["formatted", "a: [{{ '{0[1]}{0[0]}b'.format(pillar.x) }}]", ",c"],
    ["letter by letter", "a: [{% for c in pillar.x %}{{ c }}{% endfor %}]", "b,c"],
    ["unpacked", "{% set b, c = pillar.x %}a: [{{ b }}{{ c }}d]", "b,"],
    ["spread", "{% macro m(b, c) %}{{ b }}{{ c }}{% endmacro %}a: [{{ m(*pillar.x) }}d]", "b,"],
    ["as a list's letters", "{% set l = [] %}{% do l.extend(pillar.x) %}a: [b{{ l[1] }}c]", "b,"],
    ["as a path of keys", "{% set d = {} | set_dict_key_value(pillar.x, 1) %}a: [{{ d | first }}]", "b,c:d"],
    ["through a table", "a: [{% for c in pillar.x %}{{ {'u': ','}.get(c, c) }}{% endfor %}]", "buc"],
    ["as a character's number", "a: [{{ 'b%cc' % (pillar.x + 1) }}]", 43],
    ["as a place in an alphabet", "a: [b{{ 'abc,'[pillar.x | int] }}c]", "3"],
    ["kept in a namespace", "{% set n = namespace() %}{% set n.v = pillar.x[1:] %}a: [{{ n.v }}]", "ab,c"],
    ["with an escape in double quotes", 'a: "{{ pillar.x }}"', "C:\\new"],
    ["with two quotes in single quotes", "a: '{{ pillar.x }}'", "b''c"],
    ["with a line break in quotes", 'a: "{{ pillar.x }}"', "b\n c"],
    ["with a blank that would be dropped", "a: {{ pillar.x }}", " b"],
    ["with a blank that would indent a block", `${BLOCK}{{ pillar.x | indent(2) }}`, " b"],
    ["as a number in base 60", "a: {{ pillar.x }}", "22:22"],
    ["with a line break in a printed mapping", "a: {{ pillar.x }}", { k: "b\nc" }],
    ["as a block of plain keys with no indent", "a:\n  {{ pillar.x | yaml(False) }}", { b: 1, evil: "cmd.run" }],
    [
      "with a carriage return in slsutil.renderer",
      "{{ salt['slsutil.renderer'](string='a: ' ~ pillar.x) }}",
      "b\rc: d",
    ],
    ["in slsutil.deserialize", "{{ salt['slsutil.deserialize']('yaml', 'a: ' ~ pillar.x) | json }}", STATE],
    ["in slsutil.renderer", "{{ salt['slsutil.renderer'](string='a: ' ~ pillar.x) | json }}", STATE],
    [
      "beside a value that is the whole text",
      "{{ ('a: ' ~ pillar.x[0]) | trim | load_yaml | json }}",
      [STATE, `a: ${STATE}`],
    ],
    ["in a JSON file that is not YAML", '#!jinja|json\n{"a": "{{ pillar.x }}"}', '\x7f", "evil": "cmd.run'],
    ["in a JSON file", '#!jinja|json\n{"a": "{{ pillar.x }}"}', 'b", "evil": "cmd.run'],
  ])("is refused if it would be read as YAML: %s", async (_, sls, x) => {
    await render(sls, x, { isRequested: false });
    expect(await mistakesOf(() => render(sls, x))).toEqual([expect.stringMatching(/a\.sls:\d request-injection$/)]);
  });

  test.each(["{{ b.v }}", "{{ b | attr('v') }}", "{{ [b] | join(attribute='v') }}", "{{ '{0.v}d'.format(b) }}"])(
    "is followed out of an imported file: %s",
    async (printed) => {
      const states = { b: "{% set v = pillar.x[1:] %}" };
      expect(await mistakesOf(() => render(`{% import 'b' as b %}a: [${printed}]`, "ab,c", { states }))).toEqual([
        expect.stringMatching(/a\.sls:1 request-injection$/),
      ]);
    },
  );

  test.each(["{% include 'b' %}", "{% import_yaml 'b' as b %}{{ b | json }}"])("is followed into %s", async (sls) => {
    expect(await mistakesOf(() => render(sls, STATE, { states: { b: "\na: {{ pillar.x }}" } }))).toEqual([
      expect.stringMatching(/b:2 request-injection$/),
    ]);
  });

  test.each([
    ["a URL", "a: {{ pillar.x }}", "https://a.example/?b=1,2&c#d", "https://a.example/?b=1,2&c#d"],
    ["a name", 'a: "{{ pillar.x }}"', "O'Brien & Sons, Inc: #1", "O'Brien & Sons, Inc: #1"],
    ["a list that is split", "a: {{ pillar.x.split(',') | json }}", "alpha,gamma", ["alpha", "gamma"]],
    ["a loop", "a:{% for v in pillar.x.split() %}\n- {{ v }}{% endfor %}", "alpha\ngamma", ["alpha", "gamma"]],
    ["JSON that is read", "a: {{ pillar.x | load_json | json }}", '{"plan": "gold"}', { plan: "gold" }],
    ["a comma, beside a printed list", "a: {{ ['b', 'c'] }}", ",", ["b", "c"]],
    ["a comma, beside the author's", "a: [b{{ ',' }} c]", "Sons, Inc", ["b", "c"]],
    ["a colon, beside a mapping", "a:\n  {{ {'b': 'c'} | yaml(False) | indent(2) }}", ":", { b: "c" }],
    ["a comma, beside captured YAML", "{% set b %}[b, c]{% endset %}a: {{ b }}", ",", ["b", "c"]],
    ["a colon, beside captured YAML", "{% set b %}{b: c}{% endset %}a: {{ b | trim }}", ":", { b: "c" }],
    ["a comma, beside a join", "a: [{{ ['b', pillar.x | json] | join(',') }}]", ",", ["b", ","]],
    ["items that are joined", "a: [{{ ', '.join(pillar.x) | upper }}]", ["b c", "d"], ["B C", "D"]],
    ["items as JSON", "a: [{{ pillar.x | map('json') | join(', ') }}]", ['b"', "\n"], ['b"', "\n"]],
    ["a format", "a: {{ '{%(k)s: %(v)-9s}' % pillar.x }}", { k: "b", v: "c" }, { b: "c" }],
    ["a mapping that is rewritten", "a: {{ pillar.x | yaml | replace('b', 'd') }}", { b: ["c"] }, { d: ["c"] }],
    ["JSON in a block", `${BLOCK}{{ pillar.x | json }}\n`, { k: 'b"' }, '{"k": "b\\""}\n'],
    ["a comment", "a: b # For {{ pillar.x }}", "Sons: Inc", "b"],
    ["the tree's choice", "a: {{ {'gold': '[b, c]'}[pillar.x] }}", "gold", ["b", "c"]],
    ["a last line break", "a: {{ pillar.x }}\nb: c", "ssh-ed25519 AAAA me@pc\n", "ssh-ed25519 AAAA me@pc"],
    ["a short password", "a: {{ 'pw=' ~ pillar.x }}", "b#c!", "pw=b#c!"],
    ["base64 in a block", `${BLOCK}{{ pillar.x | base64_decode | indent(2) }}\n`, btoa(STATE), `${STATE}\n`],
    ["a printed mapping", "a: {{ pillar.x }}", { k: "one, two: three" }, { k: "one, two: three" }],
    [
      "lines that the file has too",
      `${BLOCK}{% for line in pillar.x.splitlines() %}{{ line }};{% endfor %}\nowner: root`,
      "owner: root\nb",
      "owner: root;b;\n",
    ],
    [
      "a macro's own lines",
      "{% macro m(v) %}owner: root\na: {{ v | json }}{% endmacro %}{{ m(pillar.x) }}",
      "owner: root",
      "owner: root",
    ],
  ])("renders as it does in Salt: %s", async (_, sls, x, want) => {
    expect((await render(sls, x)).a).toEqual(want);
  });

  test.each(["{{ map | json }}", "{{ map | yaml }}", "{{ map }}", "\n    {{ map | yaml(False) | indent(4) }}"])(
    "goes through a formula's map.jinja: %s",
    async (context) => {
      const states = {
        "defaults.yaml": "Debian: {flags: '[a, b]', home: /home/{{ pillar.x.user }}}",
        "map.jinja": `{% import_yaml "defaults.yaml" as defaults %}
          {% set map = salt['grains.filter_by'](defaults, merge=salt['pillar.get']('x', {})) %}`,
      };
      const sls = `{% from "map.jinja" import map %}\nflags: {{ map.flags }}\nhome: {{ map.home }}\nb:\n  c: ${context}`;
      const x = { user: "ann", motto: "O'Brien: a, b", colon: ":" };
      expect(await render(sls, x, { states })).toEqual({
        flags: ["a", "b"],
        home: "/home/ann",
        b: { c: { flags: "[a, b]", home: "/home/ann", ...x } },
      });
    },
  );

  test.each([
    "{% set _ = pillar.x | default([]) %}",
    "{% set _ = nothing | default(pillar.x) %}",
    "{% set _ = pillar | traverse('y', 'c') %}",
  ])("is not searched again at each step of a loop: %s", async (step) => {
    const x = Array.from({ length: 100_000 }, () => "b");
    expect(await render(`{% for i in range(2000) %}${step}{% endfor %}a: {{ pillar.x[0] }}`, x)).toEqual({ a: "b" });
  });

  test("may be printed on each line of a long block", async () => {
    const sls = "a: |\n{% for i in range(5000) %}  {{ i }} {{ pillar.x }}\n{% endfor %}";
    expect((await render(sls, "b: c")).a.split("\n").at(-2)).toBe("4999 b: c");
  });

  test("is followed from grains through a pillar file", async () => {
    const pillar = { "top.sls": "base: {'*': [p]}", "p.sls": "y: {{ grains.g | reverse | json }}\nz: '[b, c]'" };
    const settings = { pillar, assignedGrains: dictFromPlain({ g: "c,b" }) };
    expect(await render("a: {{ pillar.z }}", "", settings)).toEqual({ a: ["b", "c"] });
    expect(await mistakesOf(() => render("a: [{{ pillar.y }}]", "", settings))).toEqual([
      expect.stringMatching(/a\.sls:1 request-injection$/),
    ]);
  });

  test("is followed through the tree's own functions, if they read pillar", async () => {
    const code = `import { defineFunction, z } from "seaspray";
      const define = (name, run) => defineFunction(name, { summary: "", args: z.object({}), run });
      export const cut = define("site.cut", async (_, context) => (await context.pillar()).get("x").slice(1));
      export const fixed = define("site.fixed", () => "d,e");`;
    const answer = (name) => render(`a: [{{ salt['${name}']() }}]`, "ab,c", { states: { "_modules/site.ts": code } });
    expect(await mistakesOf(() => answer("site.cut"))).toEqual([expect.stringMatching(/a\.sls:1 request-injection$/)]);
    expect(await answer("site.fixed")).toEqual({ a: ["d", "e"] });
  });

  test("is followed through the gpg renderer", async () => {
    const { publicKey, privateKey } = await generateKey({ userIDs: [{ name: "test" }], format: "object" });
    const message = await encrypt({ message: await createMessage({ text: "b,c" }), encryptionKeys: publicKey });
    const pillar = { "top.sls": "base: {'*': [p]}", "p.sls": "#!jinja|yaml|gpg\ny: {{ pillar.x | json }}" };
    const settings = { pillar, gpgKey: async () => privateKey.armor() };
    expect(await mistakesOf(() => render("a: [{{ pillar.y }}]", message, settings))).toEqual([
      expect.stringMatching(/a\.sls:1 request-injection$/),
    ]);
  });

  test("is followed through the mine, to a host that has no request", async () => {
    const values = dictFromPlain({ vm: "b,c", plain: "d", server: "e,f" });
    const settings = { isRequested: false, readMine: async () => ({ values, requested: new Set(["vm", "plain"]) }) };
    const peer = (id) => render(`a: {{ '[%s, g]' % salt['mine.get']('*', 'name').${id} }}`, "", settings);
    expect(await mistakesOf(() => peer("vm"))).toEqual([expect.stringMatching(/a\.sls:1 request-injection$/)]);
    expect(await peer("plain")).toEqual({ a: ["d", "g"] });
    expect(await peer("server")).toEqual({ a: ["e", "f", "g"] });
  });

  test.each(["secret: word: here", "secret\n- word", '"secret'])("is not shown, though YAML breaks: %j", async (x) => {
    const error = await render("a: {{ 'b c' }}\nb: '{{ pillar.x | json }}'\nc: {{ pillar.x }}\n", x).catch((it) => it);
    expect(error.diagnostics).toMatchObject([{ code: "request-injection", at: { line: 3 }, fix: /json/ }]);
    expect(JSON.stringify(error.diagnostics)).not.toContain("secret");
  });

  describe("in a text that is rendered again", () => {
    const again = (text) => `a: {{ salt['slsutil.renderer'](string=${text}, default_renderer='jinja') | json }}`;

    test.each([
      ["'motd: ' ~ pillar.x", "Hello {{ 6 * 7 }}"],
      ["'motd: {' ~ pillar.x ~ '}'", "{ 6 * 7 }"],
      [`'{{ "' ~ pillar.x ~ '" }}'`, '" ~ 6 * 7 ~ "'],
      ["({'k': 'motd: ' ~ pillar.x} | yaml | load_yaml).k", "{{ 6 * 7 }}"],
      ["pillar.x", '#jinja2: {"variable_start_string": "<"}\n< 6 * 7 }}'],
    ])("is not run as Jinja: %s", async (text, x) => {
      expect(await mistakesOf(() => render(again(text), x))).toEqual([expect.stringMatching(/request-injection$/)]);
    });

    test("may stand beside the tree's own Jinja", async () => {
      expect(await render(again("'{{ 6 * 7 }} ' ~ pillar.x"), "b: {c}")).toEqual({ a: "42 b: {c}" });
      expect(await render(again("'{{ pillar.x }}'"), "{{ 6 * 7 }}")).toEqual({ a: "{{ 6 * 7 }}" });
    });
  });

  test("fails a state run before any state is applied", async () => {
    const states = { "a.sls": "a:\n  test.nop:\n  - name: {{ pillar.x }}" };
    const session = sessionOf({ states, isRequested: true, assignedPillar: fromPlain({ x: STATE }) });
    const { value, retcode } = await call(session, "state.apply", ["a"]);
    expect([retcode, value]).toEqual([1, [expect.stringMatching(/a\.sls:3.*request-injection/)]]);
  });
});
