import { expect, test } from "vitest";
import { dictFromPlain, fromPlain, toPlain } from "../../../functions/language/values/plain.ts";
import { parseListing } from "../../../functions/modules/iptables/listing.ts";
import { onePerAddress, ruleText, ruleWords } from "../../../functions/modules/iptables/rule.ts";
import { lvPresent } from "../../../functions/modules/lvm/volumes.ts";
import { buildRule, ruleParts } from "../../../functions/modules/nftables/rule.ts";
import { sysfsPresent } from "../../../functions/modules/sysfs/sysfs.ts";

const parse = (schema, args) =>
  schema.parse(Object.fromEntries(Object.entries(args).map(([key, value]) => [key, fromPlain(value)])));

test.each([
  [
    { jump: "ACCEPT", connstate: "NEW", match: "state", dport: 22, proto: "tcp" },
    "-p tcp -m state --state NEW --dport 22 --jump ACCEPT",
  ],
  [{ protocol: "udp", dports: ["!53", 67], target: "DROP" }, "-p udp -m multiport ! --dports 53,67 --jump DROP"],
  [{ if: "not lo", of: "notch0", s: "!10.0.0.1" }, "! -i lo -o notch0 ! -s 10.0.0.1"],
  [
    { "log-prefix": '"in: "', jump: "LOG", syn: "", comment: "x" },
    '-m comment --comment "x" --syn --jump LOG --log-prefix "in: "',
  ],
  [{ match: "recent", name_: "ssh", set: null, seconds: 60 }, "-m recent --name ssh --set --seconds 60"],
  [{ match: "policy", proto: "esp", dir: "in" }, "-m policy --proto esp --dir in"],
])("iptables spells %j", (args, want) => {
  expect(ruleText(ruleWords(dictFromPlain(args)))).toBe(want);
});

test.each([
  [{ "match-set": [] }, '"match-set" is empty'],
  [{ if: "", of: "" }, '"if" is empty'],
  [{ source: null }, '"source" is empty'],
  [{ comment: "folded\n" }, "line break"],
])("iptables refuses %j", (args, reason) => {
  expect(() => ruleWords(dictFromPlain({ ...args, jump: "ACCEPT" }))).toThrow(reason);
});

test.each([
  [{ s: "a,b", d: ["c", "e"] }, ["-s a -d c", "-s a -d e", "-s b -d c", "-s b -d e"]],
  [{ s: "!a,b" }, ["! -s a,b"]],
])("the addresses %j make the rules %j", (args, want) => {
  expect(onePerAddress(dictFromPlain(args)).map((rule) => ruleText(ruleWords(rule)))).toEqual(want);
});

test("a saved rule is parsed, with its negations and a comment that looks like an option", () => {
  const lines = [
    "*filter",
    ":INPUT DROP [3:180]",
    '-A INPUT ! -s 10.0.0.0/8 -m tcp --tcp-flags SYN,ACK SYN -m comment --comment "-j x" -j DROP',
  ];
  const rule = {
    source: ["! 10.0.0.0/8"],
    match: ["tcp", "comment"],
    "tcp-flags": ["SYN,ACK SYN"],
    comment: ["-j x"],
    jump: ["DROP"],
  };
  expect(toPlain(parseListing(lines))).toEqual({
    filter: {
      INPUT: {
        policy: "DROP",
        "packet count": "3",
        "byte count": "180",
        rules: [rule],
        rules_comment: { "-j x": rule },
      },
    },
  });
});

test.each([
  [{ proto: "icmp", jump: "ACCEPT" }, "meta l4proto icmp accept"],
  [{ proto: "tcp", sport: "1025:65535", dports: [80, 443] }, "tcp dport { 80, 443 } tcp sport { 1025-65535 }"],
  [
    { source: ["10.0.0.1", "10.0.0.2"], jump: "reject", "reject-with": "tcp reset" },
    "ip saddr { 10.0.0.1, 10.0.0.2 } reject with tcp reset",
  ],
])("nftables spells %j", (args, want) => {
  expect(buildRule(parse(ruleParts, args), "inet")).toBe(want);
});

test.each([
  [{ source: "" }, '"source" is empty'],
  [{ source: null }, '"source" is empty'],
  [{ proto: "tcp", dports: [] }, '"dports" is empty'],
  [{ source: "10.0.0.1", saddr: "10.0.0.2" }, "only one of"],
])("nftables does not pass over a condition in %j", (args, reason) => {
  expect(() => buildRule(parse(ruleParts, { ...args, jump: "accept" }), "inet")).toThrow(reason);
});

test("a rule for nftables cannot hold a second command", () => {
  expect(() => parse(ruleParts, { jump: "accept; flush ruleset" })).toThrow("semicolon");
});

const VOLUME = { bytes: 1024n * 2n ** 20n, extentBytes: 4n * 2n ** 20n, stripes: 1n };

test.each([
  [{ size: "1G" }, "already present"],
  [{ size: 1021 }, "already present"],
  [{ extents: "100%FREE" }, "won't be resized"],
  [{ size: "1.5GB" }, "lvextend -L 3145728s vg/a"],
  [{ extents: 255 }, "'force' must be True"],
  [{ size: "512m", force: true, resizefs: true }, "lvreduce --force --resizefs -L 1048576s vg/a"],
  [{ size: "1G", extents: 1 }, "Only one of"],
])("lvm.lv_present of a volume of 1G, given %j", async (args, want) => {
  const plan = lvPresent.plan(parse(lvPresent.args, { name: "a", vgname: "vg", ...args }), { volume: VOLUME });
  expect(plan.actions[0]?.run.text.replaceAll("'", "") ?? (await plan.conclude([])).comment).toContain(want);
});

test.each(["+1G", "-1G", "0", "1X"])("the size %s is refused", (size) => {
  expect(() => parse(lvPresent.args, { name: "a", vgname: "vg", size })).toThrow("must be");
});

test("sysfs.present knows a module's switch, and warns of a value that the kernel changed", async () => {
  const plan = (value, shown) =>
    sysfsPresent.plan(parse(sysfsPresent.args, { name: "a", value }), { isFolder: false, value: shown });
  expect([plan(0, "N"), plan(1, "Y"), plan(1, "N")].map(({ actions }) => actions.length)).toEqual([0, 0, 1]);
  const warnings = async (shown) =>
    (await plan(7, "128").conclude([{ code: 0 }], { read: async () => ({ value: shown }) })).warnings;
  expect(await warnings("4")).toEqual(["The kernel took 7 for a, but now shows 4."]);
  expect(await warnings("7")).toBeUndefined();
});
