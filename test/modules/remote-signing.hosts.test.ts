import { X509Certificate } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PATIENTLY } from "../support/folder.ts";
import { newWorld } from "../support/world.ts";

const files = {
  "pillar/top.sls": "base: {ca: [ca]}",
  "pillar/ca.sls": `
x509_signing_policies:
  web:
    - minions: 'web*'
    - signing_private_key: {{ grains.home }}/ca.key
    - signing_private_key_passphrase: open-sesame
    - signing_cert: {{ grains.home }}/ca.crt
    - O: Ours
    - keyUsage: critical keyEncipherment digitalSignature
    - basicConstraints: critical CA:false
    - authorityKeyIdentifier: keyid,issuer:always
    - copypath: {{ grains.home }}/issued`,
  "states/ca.sls": `
{{ grains.home }}/issued: file.directory
{{ grains.home }}/ca.key: {x509.private_key_managed: [algo: ec, passphrase: open-sesame]}
{{ grains.home }}/ca.crt:
  x509.certificate_managed:
    - signing_private_key: {{ grains.home }}/ca.key
    - signing_private_key_passphrase: open-sesame
    - CN: The CA
    - subjectKeyIdentifier: hash
    - basicConstraints: critical CA:true`,
  "states/web.sls": `
{{ grains.home }}/web.key: {x509.private_key_managed: [algo: ec]}
{{ grains.home }}/web.crt:
  x509.certificate_managed:
    - ca_server: {{ pillar.get('ca', 'ca') }}
    - signing_policy: web
    - private_key: {{ grains.home }}/web.key
    - CN: {{ grains.id }}
    - O: Theirs
    - basicConstraints: CA:true
wait: {cmd.run: [name: 'touch waits; while [ -e hold ]; do sleep 0.05; done', onlyif: test -e hold]}`,
};

test("another host signs under its policy, once, even if the link is cut, and only for the hosts that it names", async () => {
  const world = await newWorld({ hosts: ["ca", "web1", "db1"], relayed: true, files });
  const at = (host, name) => join(world.homeOf(host), name);
  const apply = async (host, kwargs) => Object.values((await world.job(host, "state.apply", ["web"], kwargs))[host])[1];
  await world.job("ca", "state.apply", ["ca"]);
  expect([(await apply("web1", { test: true })).result, readdirSync(at("ca", "issued"))]).toEqual([null, []]);

  writeFileSync(at("web1", "hold"), "");
  const first = apply("web1");
  await expect.poll(() => existsSync(at("web1", "waits")), PATIENTLY).toBe(true);
  world.relays.web1.cut();
  rmSync(at("web1", "hold"));
  expect(await first).toMatchObject({ result: true });
  const [ca, web] = [at("ca", "ca.crt"), at("web1", "web.crt")].map((path) => new X509Certificate(readFileSync(path)));
  expect([web.verify(ca.publicKey), web.subject, web.ca]).toEqual([true, "O=Ours\nCN=web1", false]);
  const again = await apply("web1");
  expect([again.result, again.changes, readdirSync(at("ca", "issued")).length]).toEqual([true, {}, 1]);

  expect((await apply("db1")).comment).toContain("not for this host");
  expect((await apply("web1", { pillar: { ca: "nobody" } })).comment).toContain("no host with that ID");
  await world.stopHost("ca");
  expect(await apply("web1")).toMatchObject({ result: false, comment: expect.stringContaining("ca could not") });
});
