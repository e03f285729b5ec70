import { describe, expect, test, vi } from "vitest";
import { append, prepend } from "../../../functions/modules/file/append.ts";
import { blockreplace } from "../../../functions/modules/file/blockreplace.ts";
import { comment, uncomment } from "../../../functions/modules/file/comment.ts";
import { keyvalue } from "../../../functions/modules/file/keyvalue.ts";
import { line } from "../../../functions/modules/file/line.ts";
import { replace } from "../../../functions/modules/file/replace.ts";
import * as iniStates from "../../../functions/modules/ini/states.ts";
import { besidesOthers, BOM, converged, fileAt, forAll, NOISE, planOf, reportOf, untidyFiles } from "./edit.ts";

vi.mock("../../../functions/modules/shared/file/write.ts", async (original) => ({
  ...(await original()),
  ...(await import("./fake-write.ts")),
}));

const foundIn = (text) => ({ ...fileAt("/f", text), texts: [], others: [], wanted: {} });
const edited = (state, args, text) => converged(state, { name: "/f", ...args }, foundIn, text);
/** A file of nothing but a few odd bytes would count as binary. */
const TEXT = {
  head: ["# The settings of a program, which are here to be edited by the states that these tests apply."],
};

describe("an ini file", () => {
  const { present, absent } = iniStates;

  test.each([
    [
      "options that are indented further",
      { a: 2 },
      "[s]\n\ta = 1\n      b = x\n      c\n",
      "[s]\n\ta = 2\n      b = x\n      c\n",
    ],
    ["an option that is indented further", { b: 2 }, "[s]\na = 1\n  b = 1\n", "[s]\na = 1\n  b = 2\n"],
    ["an empty option above a deeper one", { a: 2 }, "[s]\n a =\n   b = 1\n", "[s]\n a = 2\n   b = 1\n"],
    ["an option that is emptied", { a: "" }, "[s]\na = 1\n  b = 1\n", "[s]\n  a = \n  b = 1\n"],
    [
      "a value of several lines",
      { a: 2 },
      "[s]\na = x\n# c\n  y>=1\n  http://h/?q=1\nb = 1\n",
      "[s]\na = 2\n# c\nb = 1\n",
    ],
    ["a value of assignments", { a: 2 }, "[s]\na =\n  X=1\n  Y=2\nb = 1\n", "[s]\na = 2\nb = 1\n"],
    ["a backslash", { a: 2 }, "[s]\na = x \\\n--y=1 \\\n  Z=2\nb = 1\n", "[s]\na = 2\nb = 1\n"],
    ["assignments from the first line on", { a: 2 }, "[s]\na = X=1\n  Y=2\nb = 1\n", "[s]\na = 2\nb = 1\n"],
    ["actions with arguments", { a: 2 }, "[s]\na = x\n  mail[to=me, cc=you]\nb = 1\n", "[s]\na = 2\nb = 1\n"],
    ["commands with flags", { a: 2 }, "[s]\na = x\n  cover --min=9\n  env X=1 y\n", "[s]\na = 2\n"],
    ["a list that goes on", { a: 2 }, "[s]\na = x,\n  y = 1\n", "[s]\na = 2\n"],
    ["an assignment above a deeper option", { a: "X = 1" }, "[s]\na = 1\n  b = 1\n", "[s]\n  a = X = 1\n  b = 1\n"],
    ["a reset and a value", { a: "/y" }, "[s]\na=\na=/x\n", "[s]\na=\na = /y\n"],
    ["a value before the reset", { a: "/y" }, "[s]\na=/y\na=\na=/x\n", "[s]\na=/y\na=\na = /y\n"],
    ["a list that has the value", { After: "x" }, "[s]\nAfter=x\nAfter=y\n", "[s]\nAfter=x\nAfter=y\n"],
    ["one value twice", { a: 2 }, "[s]\na=1\na=1\n", "[s]\na = 2\na = 2\n"],
    ["a Windows path", { a: 2 }, "[s]\na = C:\\\nb = 1\n", "[s]\na = 2\nb = 1\n"],
    ["a new value of several lines", { a: "x\nY=1" }, "[s]\na = 1\n", "[s]\na = x\n    Y=1\n"],
    ["a mark before the heading", { a: 2 }, `${BOM}[s]\r\na = 1`, `${BOM}[s]\r\na = 2`],
    ["a comment after a heading", { a: 2 }, "[s] ; c\n[t] # c\na = 1\n", "[s] ; c\na = 2\n[t] # c\na = 1\n"],
  ])("ini.options_present, given %s", async (_title, options, before, after) => {
    expect(await edited(present, { sections: { s: options } }, before)).toBe(after);
  });

  const planAt = (path, options, text) => planOf(present, { name: path, sections: { s: options } }, fileAt(path, text));

  test.each([
    ["/srv/tox.ini", "[s]\na = {x}\n  B = 2\n\n  [c]\nb = 1\n", "[s]\na = 2\n\nb = 1\n"],
    ["/etc/fail2ban/jail.d/a.local", "[s]\n a = x\n   b = y\n c = 1\n", "[s]\n a = 2\n c = 1\n"],
    ["/etc/samba/smb.conf", "[s]\na = X=1\n  b=2\n", "[s]\na = 2\n  b=2\n"],
    ["/etc/mysql/my.cnf", "[s]\na = 1\n  skip-networking\n", "[s]\na = 2\n  skip-networking\n"],
  ])("indents in %s mean what they do to its program", async (path, before, after) => {
    const args = { name: path, sections: { s: { a: 2 } } };
    expect(await converged(present, args, (text) => fileAt(path, text), before)).toBe(after);
  });

  test.each([
    ["[s]\na=x\na=y\n", "lines 2, 3"],
    ["[s]\na=\na=x\n[s]\na=y\n", "lines 2, 3, 5"],
    ["[s]\na=2\na=\n", "lines 2, 3"],
    ["[s]\na=2\na=1\n", "another value on line 3"],
    ["[s]\na = x\n  B=2\n", "Line 3"],
  ])("%j is refused, since an entry could be lost or overridden", (text, reason) => {
    expect(() => planAt("/f", { a: 2 }, text)).toThrow(reason);
  });

  test.each([
    [{ a: 2 }, "[s]\na = 1\n  b = 1\n", [expect.stringContaining("Line 3")]],
    [{ a: 2 }, "[s]\na=\na=2\n", []],
    [{ extension: "gd" }, "[s]\nextension=gd\nextension=curl\n", []],
  ])("the warnings for %j in %j", async (options, text, want) => {
    const { result, warnings = [] } = await reportOf(planAt("/f", options, text));
    expect([result, warnings]).toEqual([true, want]);
  });

  test("a tab stands for a space as the separator", async () => {
    const args = { separator: " ", sections: { Subsystem: "sftp /b" } };
    expect(await edited(present, args, "Subsystem\tsftp /a\n")).toBe("Subsystem sftp /b\n");
  });

  test("an option with no value is removed", async () => {
    expect(await edited(absent, { sections: { s: ["skip-dns"] } }, "[s]\na=1\nskip-dns\nb\n")).toBe("[s]\na=1\nb\n");
  });

  test("a key that could not be read back, and a file in UTF-16, are refused", async () => {
    const plan = planOf(present, { name: "/f", sections: { s: { "a=b": 1 } } }, foundIn(""));
    expect(await reportOf(plan)).toMatchObject({ result: false, comment: expect.stringContaining("a=b") });
    expect(() => foundIn("\xff\xfe[\0")).toThrow("UTF-16");
  });

  test("other entries are unchanged", async () => {
    const others = [...NOISE, "; a = 1", "b=\xe9", "\tc = 1", "      hosts allow = 10.", "ab = 1"];
    await forAll(untidyFiles(others, ["a=1", "  a = 3"], { head: ["[t]", "a = 1", "[s]"] }), async (file) => {
      expect(besidesOthers(file, await edited(absent, { sections: { s: ["a"] } }, file.text))).toEqual([]);
      // Two different values are refused.
      if (file.text.includes("a=1") && file.text.includes("a = 3")) return;
      const added = besidesOthers(file, await edited(present, { sections: { s: { a: 2 } } }, file.text));
      expect(new Set(added.map((it) => it.trim()))).toEqual(new Set(["a = 2"]));
    });
  });
});

describe("file.blockreplace", () => {
  const BLOCK = { marker_start: "# open web1", marker_end: "# close web1", content: "new", append_if_not_found: true };
  const block = (name, body) => `# open ${name}\n${body}\n# close ${name}\n`;

  test.each(["web12", "web1-old", "web1.example"])("leaves the block of %s alone", async (name) => {
    expect(await edited(blockreplace, BLOCK, block(name, "x"))).toBe(block(name, "x") + block("web1", "new"));
  });

  test("leaves the block of another state of the run alone", async () => {
    const found = (text) => ({ ...foundIn(text), others: ["# open web1 spare", "# close web1 spare"] });
    const before = block("web1 spare", "x");
    expect(await converged(blockreplace, { name: "/f", ...BLOCK }, found, before)).toBe(before + block("web1", "new"));
  });

  test.each(["web1 spare", "web1 spare -DO-NOT-EDIT-"])("refuses to change the block of %s", (name) => {
    const planFor = (body) => planOf(blockreplace, { name: "/f", ...BLOCK }, foundIn(block(name, body)));
    expect(() => planFor("old")).toThrow(`"# open ${name}"`);
    expect(planFor("new").actions).toEqual([]);
  });

  test("a closing marker may start with the opening one", async () => {
    const args = { ...BLOCK, marker_start: "# app", marker_end: "# app end" };
    expect(await edited(blockreplace, args, "# app (a)\nold\n# app end (z)\n")).toBe("# app (a)\nnew\n# app end (z)\n");
  });

  test.each([
    ["more words on both lines", block("web1 -DO-NOT-EDIT-", "old")],
    ["words before both markers", "REM # open web1\nold\nREM # close web1\n"],
    ["more words on the opening line", "# open web1 -DO-NOT-EDIT-\nold\n# close web1\n"],
    ["an indent, and no last end", "  # open web1\nold\n  # close web1"],
    ["markers in comments of another kind", "<!-- # open web1 -->\nold\n<!-- # close web1 -->\n"],
    ["a mention of the marker", `# See "# open web1" below.\nmine\n${block("web1", "old")}`],
    ["a longer closing marker inside", block("web1", "old").replace("old", "old\n# close web12")],
  ])("finds its block, given %s", async (_title, before) => {
    expect(await edited(blockreplace, BLOCK, before)).toBe(before.replace(/old(\n# close web12)?/, "new"));
  });

  test.each([
    [
      "an opening marker that lost its partner",
      {},
      `# open web1\nmine\n${block("web1", "x")}`,
      "comes again on line 3",
    ],
    ["two blocks that could each be its own", {}, block("web1 a", "x") + block("web1 b", "y"), "Lines 1 and 4"],
    ["content that holds a marker", { content: block("web1", "x") }, "", "holds one of the markers"],
  ])("refuses %s", (_title, args, text, reason) => {
    expect(() => planOf(blockreplace, { name: "/f", ...BLOCK, ...args }, foundIn(text))).toThrow(reason);
  });

  test("other lines are unchanged", async () => {
    const others = [...NOISE, "x", "# open web12", "# close web12", "# close web1x"];
    await forAll(untidyFiles(others, [block("web1", "old").trim()], TEXT), async (file) => {
      const added = besidesOthers(file, await edited(blockreplace, BLOCK, file.text));
      expect(added.join("\n")).toMatch(/^(# open web1\nnew\n# close web1\n?)+$/);
    });
  });
});

describe("file.append and file.prepend", () => {
  const added = (state, chunk, text, args) =>
    converged(
      state,
      { name: "/f", ...args },
      (it) => ({ ...foundIn(it), parent: { kind: "directory" }, chunks: [chunk] }),
      text,
    );

  test.each([
    ["prepend", "n", {}, `${BOM}a\n`, `${BOM}n\na\n`],
    ["prepend", "n\nm", { header: true }, `${BOM}a\r\n`, `${BOM}n\r\nm\r\na\r\n`],
    ["prepend", "\ufeffa\r\n", {}, `${BOM}a\n`, `${BOM}a\n`],
    ["append", "a", {}, `${BOM}a\r\n`, `${BOM}a\r\n`],
    ["append", "n", {}, BOM, `${BOM}n\n`],
    ["append", "n", {}, "a\r\nb", "a\r\nb\r\nn\r\n"],
    ["append", "n\nm\n", { ignore_whitespace: false }, "a\r\n", "a\r\nn\r\nm\r\n"],
    ["append", "n\r\nm\r\n", { ignore_whitespace: false }, "a\n", "a\nn\nm\n"],
  ])("file.%s of %j with %j, given %j", async (name, chunk, args, before, after) => {
    expect(await added({ append, prepend }[name], chunk, before, args)).toBe(after);
  });

  test("other lines are unchanged", async () => {
    await forAll(untidyFiles([...NOISE, "x", "nn"], ["n"]), async (file) => {
      for (const state of [append, prepend])
        expect(new Set(besidesOthers(file, await added(state, "n", file.text)))).toEqual(new Set(["n"]));
    });
  });
});

describe("file.line", () => {
  test.each([
    [{ mode: "delete", match: "^peer=" }, "keep\npeer=a\npeer=b\n", "keep\n"],
    [{ mode: "delete", match: "^a$" }, `${BOM}a\r\nb\r\n`, `${BOM}b\r\n`],
    [{ mode: "replace", match: "^old", content: "new" }, "old1\nx\nold2", "new\nx\nnew"],
    [{ mode: "replace", match: "a=", content: "a=3" }, "a=1\n#a=2\n", "a=3\n#a=2\n"],
    [{ mode: "replace", match: "a=", content: "# why\na=3\nb" }, "a=1\n", "# why\na=3\nb\n"],
    [{ mode: "insert", location: "start", content: "n" }, `${BOM}a\r\n`, `${BOM}n\r\na\r\n`],
    [{ mode: "insert", location: "start", content: "\nn" }, "a\n", "\nn\na\n"],
    [{ mode: "insert", location: "end", content: "n" }, "a", "a\nn\n"],
    [{ mode: "ensure", after: "^a", content: "a2\nb" }, "a\nz\n", "a\na2\nb\nz\n"],
    [{ mode: "ensure", before: "z", content: "n" }, "  a\nz\n", "  a\n  n\nz\n"],
  ])("%j, given %j", async (args, before, after) => {
    expect(await edited(line, args, before)).toBe(after);
  });

  test("other lines are unchanged", async () => {
    const edits = [
      [{ mode: "delete", match: "^ *peer=" }, /^$/],
      [{ mode: "replace", match: "^ *peer=", content: "none" }, /^( *none,?)*$/],
      [{ mode: "ensure", after: "^top$", content: "n" }, /^n(,|$)/],
      [{ mode: "insert", location: "end", content: "n" }, /(^|,)n$/],
    ];
    await forAll(untidyFiles([...NOISE, "x ", "#peer=c"], ["peer=a", " peer=b"], { head: ["top"] }), async (file) => {
      for (const [args, rest] of edits)
        expect(besidesOthers(file, await edited(line, args, file.text)).join()).toMatch(rest);
    });
  });
});

describe("file.keyvalue", () => {
  test.each([
    [{}, "a = 1\n", "a=2\n"],
    [{}, "  a = 2\n", "  a = 2\n"],
    [{ separator: " " }, `${BOM}a\t1\r\nMatch x\r\n  a 1`, `${BOM}a 2\r\nMatch x\r\n  a 1`],
    [{ count: -1 }, "a=1\n a=3\n", "a=2\n a=2\n"],
    [{ count: -1 }, "b=1\n", "b=1\na=2\n"],
    [{ count: 2 }, "", "a=2\n"],
  ])("%j, given %j", async (args, before, after) => {
    expect(await edited(keyvalue, { key: "a", value: 2, append_if_not_found: true, ...args }, before)).toBe(after);
  });

  test("other lines are unchanged", async () => {
    await forAll(untidyFiles([...NOISE, "#a=1", "ab=1", " b = a=1"], ["a=1", "a = 3"]), async (file) => {
      const after = await edited(keyvalue, { key: "a", value: 2, prepend_if_not_found: true }, file.text);
      expect(besidesOthers(file, after)).toEqual(["a=2"]);
    });
  });
});

describe("file.comment, file.uncomment and file.replace", () => {
  test("uncommenting takes only the comment's own marks", async () => {
    expect(await edited(uncomment, { regex: "/usr", char: "//" }, `${BOM}///usr\n`)).toBe(`${BOM}/usr\n`);
  });

  test("a line that file.replace adds follows the file's mark and its line ends", async () => {
    const args = { pattern: "^n=.*?(?=\r|$)", repl: "n=1", prepend_if_not_found: true };
    expect(await edited(replace, args, `${BOM}a\r\n`)).toBe(`${BOM}n=1\r\na\r\n`);
  });

  test("commenting and then uncommenting gives the same bytes", async () => {
    const files = untidyFiles([...NOISE, "xpeer=1"], ["peer=1", "peer=2 "], { head: ["peer=0", ...TEXT.head] });
    await forAll(files, async ({ text }) => {
      const commented = await edited(comment, { regex: "^peer=" }, text);
      expect(commented).toBe(text.replace(/(?<!x)peer=/g, "#peer="));
      expect(await edited(uncomment, { regex: "^peer=" }, commented)).toBe(text);
    });
  });
});
