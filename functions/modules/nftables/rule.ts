import { anyValue, fail, oneOrMany, text, z } from "../api.ts";
import type { Family } from "./tables.ts";

/** nft would take what follows one of these for another command, or for a remark. */
export const ruleText = text.pipe(z.string().regex(/^[^;#\n\r]*$/, "must hold no semicolon, # or line break"));

const part = (meaning: string): z.ZodType<string | null | undefined> =>
  oneOrMany(ruleText)
    .transform((items) => items.join(", "))
    .nullish()
    .describe(meaning);

export const ruleParts = z.object({
  if: part("The interface that the packet came in on."),
  of: part("The interface that it goes out on."),
  proto: part("The protocol, such as tcp."),
  protocol: part("The same."),
  connstate: part("States of the connection, such as established,related."),
  "icmp-type": part("ICMP types."),
  pkttype: part("Such as broadcast."),
  counter: anyValue.optional().describe("Count the packets."),
  source: part("The source address."),
  saddr: part("The same."),
  destination: part("The destination address."),
  daddr: part("The same."),
  dport: part("Destination ports, or a range."),
  dports: part("The same."),
  sport: part("Source ports, or a range."),
  sports: part("The same."),
  jump: part("What to do, such as accept, or jump and a chain."),
  j: part("The same."),
  target: part("The same."),
  "redirect-to": part("The port to redirect to."),
  "to-port": part("The same."),
  "to-source": part("The address for snat."),
  "to-destination": part("The address for dnat."),
  "reject-with": part("Such as tcp reset."),
  comment: text
    .pipe(z.string().regex(/^[^"\n\r]*$/, "must hold no double quote or line break"))
    .nullish()
    .describe("A comment."),
  match: oneOrMany(
    z.enum(
      ["state", "conntrack", "comment", "multiport", "tcp", "udp", "icmp"],
      "names a match that nftables does not have",
    ),
  )
    .nullish()
    .describe("iptables' name for a match that the other arguments give. nftables needs none."),
});

type Parts = z.output<typeof ruleParts>;

const SYNONYMS = [
  ["proto", "protocol"],
  ["source", "saddr"],
  ["destination", "daddr"],
  ["dport", "dports"],
  ["sport", "sports"],
] as const;

const CONDITIONS = [...SYNONYMS.flat(), "if", "of", "connstate", "icmp-type", "pkttype"] as const;

/** To pass over a condition would make another rule than its author meant, such as one that accepts everybody. */
function requireClearConditions(parts: Parts): void {
  const empty = CONDITIONS.find((key) => parts[key] !== undefined && !parts[key]?.trim());
  if (empty) fail(`The rule's "${empty}" is empty.`, "Give it a value, or leave it out.");
  for (const [one, other] of SYNONYMS) {
    if (parts[one] && parts[other] && parts[one] !== parts[other]) fail(`Give only one of "${one}" and "${other}".`);
  }
}

/** Spells a rule in Salt's order, so that a rule which Salt added is recognised. */
export function buildRule(parts: Parts, family: Family): string {
  requireClearConditions(parts);
  const protocol = parts.proto ?? parts.protocol;
  const [dport, sport] = [parts.dport ?? parts.dports, parts.sport ?? parts.sports];
  if ((dport || sport) && !protocol) fail('A rule with a port needs a "proto".');
  const address = (side: string, value?: string | null): string | undefined => {
    if (!value) return undefined;
    const version =
      family === "ip" || family === "ip6" || family === "arp" ? family : value.includes(":") ? "ip6" : "ip";
    return `${version} ${side} ${/^[^{]*,/.test(value) ? `{ ${value} }` : value}`;
  };
  // A named set cannot stand in braces.
  const among = (start: string, values?: string | null): string | undefined =>
    values ? `${start} ${/^[@{]/.test(values) ? values : `{ ${values} }`}` : undefined;
  const verdict = (parts.target ?? parts.jump ?? parts.j)?.replace(
    /^(ACCEPT|DROP|REJECT|RETURN|LOG|MASQUERADE|[SD]NAT|REDIRECT)$/,
    (word) => word.toLowerCase(),
  );
  const [redirect, rejection] = [parts["redirect-to"] ?? parts["to-port"], parts["reject-with"]];
  const isImplied = (verdict === "redirect" && redirect) || (verdict === "reject" && rejection);
  const words = [
    parts.if && `meta iifname ${parts.if}`,
    parts.of && `meta oifname ${parts.of}`,
    among("ct state", parts.connstate?.toLowerCase()),
    among(family === "ip6" || protocol === "icmpv6" ? "icmpv6 type" : "icmp type", parts["icmp-type"]),
    among("meta pkttype", parts.pkttype),
    protocol && protocol !== "all" && !dport && !sport && !parts["icmp-type"] && `meta l4proto ${protocol}`,
    parts.counter !== undefined && parts.counter !== false && "counter",
    address("saddr", parts.saddr ?? parts.source),
    address("daddr", parts.daddr ?? parts.destination),
    among(`${protocol} dport`, dport?.replaceAll(":", "-")),
    among(`${protocol} sport`, sport?.replaceAll(":", "-")),
    !isImplied && verdict,
    redirect && `redirect to ${redirect}`,
    parts["to-source"],
    parts["to-destination"],
    rejection && `reject with ${rejection}`,
    parts.comment && `comment "${parts.comment}"`,
  ];
  return words.filter(Boolean).join(" ");
}
