import { createHash, randomBytes } from "node:crypto";
import fc from "fast-check";
import { afterEach, beforeEach, expect, test } from "vitest";
import { allOf, sh } from "../../functions/ssh/command.ts";
import { fingerprint, generateKeyPair, publicKeyOf } from "../../functions/ssh/keys.ts";
import { openLocalShell } from "../../functions/ssh/local.ts";
import { MarkerReader } from "../../functions/ssh/marker-reader.ts";
import { MAX_OUTPUT_BYTES } from "../../functions/ssh/shell.ts";
import { ranOutOfTime } from "../../functions/ssh/time-limit.ts";

let shell;
beforeEach(async () => void (shell = await openLocalShell()));
afterEach(() => shell.close());

const output = async (command, options) => (await shell.run(command, options)).stdout.toString();

test.each([{}, { isTame: true }])("a reply keeps the exit code and the two outputs apart, with %o", async (options) => {
  expect(await shell.run(sh`printf out; echo err >&2; exit 7`, options)).toEqual({
    code: 7,
    stdout: Buffer.from("out"),
    stderr: Buffer.from("err\n"),
  });
});

test("limited requests that are made together keep their own replies, and their own limits", async () => {
  const limited = (command, limitSeconds) => shell.run(command, { isTame: true, limitSeconds });
  const replies = await Promise.all([
    limited(sh`printf 'a\0'; echo b >&2; exit 3`, 60),
    limited(sh`echo "$#"; (`, 60),
    limited(sh`sleep 1.2; echo slow`, 60),
    limited(sh`sleep 600`, 1),
    limited(sh`echo last`, 1),
  ]);
  expect(replies.map((reply) => (ranOutOfTime(reply) ? "ran out" : [reply.code, `${reply.stdout}`]))).toEqual([
    [3, "a\0"],
    [2, ""],
    [0, "slow\n"],
    "ran out",
    [0, "last\n"],
  ]);
  expect(`${replies[0].stderr}`).toBe("b\n");
});

test("any word stays one word", async () => {
  const word = fc.string({ unit: fc.constantFrom(..."a '\"\\$`\n;*-!%é(".split("")) });
  const echoes = fc.asyncProperty(word, async (text) => (await output(sh`printf %s ${text}`)) === text);
  await expect(fc.assert(echoes, { seed: 1, numRuns: 50 })).resolves.toBeUndefined();
});

test("a subshell right inside another is not taken for arithmetic", async () => {
  const inner = sh`(echo a)`;
  expect(await output(sh`echo "$(${inner})"; bash -c ${sh`(${inner})`.text}`)).toBe("a\na\n");
});

test("a NUL in a word is refused", () => {
  expect(() => sh`rm ${"/tmp/a\0b"}`).toThrow("NUL");
});

test("allOf stops at the first failure", async () => {
  expect(await output(allOf([sh`echo a; echo b`, sh`false`, sh`echo c`]))).toBe("a\nb\n");
});

test("requests made together are answered in order, with uploads among them", async () => {
  const inputs = [0, 256, 100_000, 3, 3_000_000, 16_384, 16_385].map((size) => randomBytes(size));
  const digests = await Promise.all(inputs.map((stdin) => output(sh`sha256sum`, { stdin })));
  expect(digests).toEqual(inputs.map((input) => `${createHash("sha256").update(input).digest("hex")}  -\n`));
});

test("a syntax error, a cd and a read of stdin leave the shell as it was", async () => {
  const before = await output(sh`pwd`);
  const replies = await Promise.all([sh`if then (`, sh`cd /`, sh`cat`, sh`pwd`].map((command) => shell.run(command)));
  expect(replies.map(({ code }) => code === 0)).toEqual([false, true, true, true]);
  expect(replies[3].stdout.toString()).toBe(before);
});

test("an upload that nobody reads is not run as commands", async () => {
  const stdin = Buffer.from("exit\n".repeat(100_000));
  expect((await shell.run(sh`cat >/nonexistent/file`, { stdin })).code).not.toBe(0);
  expect(await output(sh`echo alive`)).toBe("alive\n");
});

test("a background child does not write into a later reply", async () => {
  await shell.run(sh`(sleep 0.1; echo late) &`);
  expect(await output(sh`sleep 0.3; echo next`)).toBe("next\n");
});

test("output past the limit is cut and marked", async () => {
  const reply = await shell.run(sh`head -c ${String(MAX_OUTPUT_BYTES + 5000)} /dev/zero`);
  expect([reply.stdout.length, reply.truncated]).toEqual([MAX_OUTPUT_BYTES, true]);
});

test("an upload longer than it announced ends the link", async () => {
  const stdin = { size: 2, chunks: [Buffer.from("abexit\n")] };
  await expect(shell.run(sh`cat`, { stdin })).rejects.toMatchObject({ kind: "link-lost" });
});

test("closing rejects what is under way and what comes later", async () => {
  const underWay = shell.run(sh`sleep 1`).catch((error) => error.kind);
  await shell.close();
  expect(await underWay).toBe("link-lost");
  await expect(shell.run(sh`true`)).rejects.toMatchObject({ kind: "link-lost" });
});

test("a marker is found across chunks, and a flood is refused", async () => {
  async function* bytesOf(text) {
    for (const character of text) yield Buffer.from(character);
  }
  const reader = new MarkerReader(bytesOf("oneENENDa flood of bytes"));
  expect((await reader.until("END", 10)).toString()).toBe("oneEN");
  await expect(reader.until("END", 5)).rejects.toThrow("more than was asked");
});

test("every generated key can be read back", () => {
  const pairs = Array.from({ length: 600 }, generateKeyPair);
  expect(pairs.filter(({ privateKey, publicKey }) => publicKeyOf(privateKey) !== publicKey)).toEqual([]);
  expect(fingerprint(pairs[0].publicKey)).toMatch(/^SHA256:[\w+/]{43}$/);
  expect(() => publicKeyOf(pairs[0].publicKey)).toThrow("it is a public key");
});
