import { expect, test } from "vitest";
import { SIGNING_TOOLS } from "../../scripts/hosts/software.ts";
import { describeOnDebian12 } from "../support/sandbox.ts";
import { useFileHost } from "./file-host.ts";
import { apply, call, sessionOf } from "./session.ts";

const at = (name) => `/tmp/case/${name}`;
const SIGNER = { signing_private_key: at("ca.key"), signing_cert: at("ca.crt") };
const AUTHORITY = `openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ca.key -out ca.crt -subj /CN=CA 2>/dev/null
  openssl genpkey -algorithm ed25519 -out web.key`;
const WEB = { name: at("web.crt"), ...SIGNER, private_key: at("web.key"), CN: "web" };

describeOnDebian12("keys and certificates on a host", () => {
  const bench = useFileHost(SIGNING_TOOLS);
  const run = async (name, args, kwargs) => (await call(sessionOf({ shell: bench.shell }), name, args, kwargs)).value;
  const changesOf = async (name, args) => (await bench.state(`x509.${name}_managed`, args)).changes;

  test.each([
    [{}, "", "Private-Key: (2048 bit, 2 primes)"],
    [{ algo: "ec", keysize: 384, encoding: "der" }, "-inform der", "Private-Key: (384 bit)"],
    [{ algo: "ed25519", passphrase: "a 'b" }, `-passin "pass:a 'b"`, "ED25519 Private-Key:"],
    [{ algo: "ed448", passphrase: "x", encoding: "der" }, "-inform der -passin pass:x", "ED448 Private-Key:"],
  ])("a key of %j signs its own certificate", async (args, options, heading) => {
    const look = `stat -c %a k && openssl pkey -in k ${options} -noout -text | head -1`;
    expect(await bench.converge("x509.private_key_managed", { name: at("k"), ...args }, look)).toBe(
      `400\n${heading}\n`,
    );
    const certificate = {
      name: at("c"),
      CN: "me",
      signing_private_key: at("k"),
      signing_private_key_passphrase: args.passphrase,
    };
    const verify = "[ -f c ] && openssl verify -check_ss_sig -CAfile c c";
    expect(await bench.converge("x509.certificate_managed", certificate, verify)).toBe("c: OK\n");
  });

  test("a key is kept when it is encrypted, and is replaced only with overwrite when it cannot be opened", async () => {
    const key = { name: at("k"), algo: "ec" };
    await changesOf("private_key", key);
    const publicKey = await run("x509.get_public_key", [at("k")]);
    expect(await changesOf("private_key", { ...key, passphrase: "one" })).toEqual({ passphrase: true });
    for (const passphrase of ["two", null])
      expect((await bench.state("x509.private_key_managed", { ...key, passphrase })).comment).toContain(
        "overwrite: true",
      );
    expect(await run("x509.get_public_key", [at("k"), "one"])).toBe(publicKey);
    await changesOf("private_key", { ...key, overwrite: true });
    expect(await run("x509.verify_private_key", [at("k"), publicKey])).toBe(false);
    expect(await changesOf("private_key", { ...key, keysize: 521 })).toEqual({ keysize: 521 });
  });

  test("a certificate takes a request's key and names, and is issued again for each kind of drift", async () => {
    await bench.exec(AUTHORITY);
    const request = { name: at("web.csr"), private_key: at("web.key"), CN: "web", subjectAltName: "DNS:web.example" };
    expect(
      await bench.converge("x509.csr_managed", request, "[ -f web.csr ] && openssl req -in web.csr -noout -verify"),
    ).toContain("verify OK");
    const args = { ...WEB, private_key: null, csr: at("web.csr") };
    const verify = "openssl verify -CAfile ca.crt -verify_hostname web.example web.crt | tail -1";
    expect(await bench.converge("x509.certificate_managed", args, `[ -f web.crt ] && ${verify}`)).toBe("web.crt: OK\n");

    const serial = await bench.exec("openssl x509 -in web.crt -noout -serial");
    expect(await changesOf("certificate", { ...args, append_certs: at("ca.crt") })).toEqual({ additional_certs: true });
    expect(await bench.exec("openssl x509 -in web.crt -noout -serial; grep -c BEGIN web.crt")).toBe(`${serial}2\n`);
    await changesOf("certificate", args);
    expect(await changesOf("certificate", { ...args, days_remaining: 366 })).toEqual({ expiration: true });
    expect(await changesOf("certificate", { ...WEB, CN: "www", digest: "sha512" })).toEqual({
      digest: "sha512",
      subject_name: "CN=www",
      extensions: { added: [], changed: [], removed: ["subjectAltName"] },
    });
    await changesOf("certificate", WEB);
    await bench.exec(AUTHORITY);
    expect(await changesOf("certificate", WEB)).toEqual({ private_key: true, signing_private_key: true });
    await bench.exec("echo damaged >web.crt");
    expect(await changesOf("certificate", WEB)).toEqual({ replaced: at("web.crt") });
    expect(await run("x509.will_expire", [at("web.crt"), 366])).toMatchObject({ cn: "web", will_expire: true });
    expect(await run("x509.verify_signature", [at("web.crt"), at("ca.crt")])).toBe(true);
  });

  test("a pkcs12 file holds the key and the chain, and follows its passphrase and name", async () => {
    await bench.exec(AUTHORITY);
    const args = { ...WEB, name: at("p12"), encoding: "pkcs12", append_certs: at("ca.crt"), pkcs12_passphrase: "one" };
    const look = "[ -f p12 ] && openssl pkcs12 -in p12 -nodes -passin pass:one | grep BEGIN | tr -d -";
    expect(await bench.converge("x509.certificate_managed", args, look)).toBe(
      "BEGIN CERTIFICATE\nBEGIN CERTIFICATE\nBEGIN PRIVATE KEY\n",
    );
    const named = { ...args, pkcs12_friendlyname: "web" };
    expect(await changesOf("certificate", named)).toEqual({ pkcs12_friendlyname: "web" });
    expect(await changesOf("certificate", { ...named, pkcs12_passphrase: null })).toEqual({ pkcs12_passphrase: true });
    expect(await changesOf("certificate", { ...named, pkcs12_passphrase: null })).toEqual({});
  });

  test("a prereq replaces the key with its certificate, but not for the certificate's mode", async () => {
    await bench.exec(AUTHORITY);
    await changesOf("certificate", WEB);
    const keyAfter = async (more) => {
      const certificate = Object.entries({ ...WEB, ...more }).map((entry) => Object.fromEntries([entry]));
      const sls = `key: {x509.private_key_managed: [name: ${at("web.key")}, algo: ec, new: true, prereq: [x509: crt]]}
crt: {x509.certificate_managed: ${JSON.stringify(certificate)}}`;
      await apply(sls, { shell: bench.shell });
      return run("x509.get_private_key_size", [at("web.key")]);
    };
    expect(await keyAfter({ mode: 640 })).toBe(null);
    expect(await bench.exec("stat -c %a web.crt")).toBe("640\n");
    expect(await keyAfter({ CN: "www" })).toBe(256);
    expect(await run("x509.verify_private_key", [at("web.key"), at("web.crt")])).toBe(true);
  });

  test("a signing policy overrides the state, and its key shows in no command and no result", async () => {
    await bench.exec(`${AUTHORITY}; openssl pkey -in ca.key -aes256 -passout pass:hunter2 -out locked; mkdir issued`);
    const key = await bench.exec("cat locked");
    const policy = [
      { signing_private_key: key },
      { signing_private_key_passphrase: "hunter2" },
      { O: "Ours" },
      { copypath: at("issued") },
    ];
    const pillar = {
      "top.sls": "base: {'*': [p]}",
      "p.sls": `#!yaml\n${JSON.stringify({ x509_signing_policies: { web: policy } })}`,
    };
    const seen = [];
    const shell = {
      async run(command, options) {
        const reply = await bench.shell.run(command, options);
        seen.push(command.text, reply.stdout.toString(), reply.stderr.toString());
        return reply;
      },
    };
    const args = { ...WEB, signing_private_key: null, O: "Theirs", signing_policy: "web", serial_number: 255 };
    const result = await bench.state("x509.certificate_managed", args, { pillar, shell });
    expect(await bench.exec("openssl x509 -in issued/ff.crt -noout -subject")).toBe("subject=O = Ours, CN = web\n");
    const secrets = [
      "hunter2",
      key.split("\n")[1],
      ...(await bench.exec("sed -sn 2p ca.key web.key")).trim().split("\n"),
    ];
    expect(secrets.filter((secret) => JSON.stringify([seen, result]).includes(secret))).toEqual([]);
  });

  test("a revocation list revokes a certificate, and counts its issues", async () => {
    await bench.exec(AUTHORITY);
    await changesOf("certificate", WEB);
    const args = { name: at("crl"), ...SIGNER, revoked: [], extensions: { cRLNumber: "auto" } };
    const verify = "[ -f crl ] && openssl verify -crl_check -CRLfile crl -CAfile ca.crt web.crt";
    expect(await bench.converge("x509.crl_managed", args, verify)).toBe("web.crt: OK\n");
    const revoked = [{ certificate: at("web.crt"), extensions: { CRLReason: "keyCompromise" } }];
    expect(await bench.converge("x509.crl_managed", { ...args, revoked }, verify)).toContain("certificate revoked");
    expect((await run("x509.read_crl", [at("crl")])).extensions).toEqual({ cRLNumber: { critical: false, value: 2 } });
  });

  test("pem_managed lays out every block of a text that has lost its line breaks", async () => {
    await bench.exec(AUTHORITY);
    const both = await bench.exec("cat ca.crt ca.key");
    expect(await bench.converge("x509.pem_managed", { name: at("p"), text: both.replaceAll("\n", "") }, "cat p")).toBe(
      both,
    );
    expect(await run("x509.get_pem_entries", [at("*.crt")])).toEqual({
      [at("ca.crt")]: await bench.exec("cat ca.crt"),
    });
  });

  test.each([
    [{ signing_private_key: at("web.key") }, "does not match the certificate's public key"],
    [{ signing_private_key: at("none") }, "it does not exist"],
    [{ private_key: at("ca.crt") }, "it is not a private key"],
    [{ private_key: null }, "give public_key, private_key or csr"],
    [{ signing_policy: "none" }, "x509_signing_policies:none"],
    [{ ca_server: "ca", signing_policy: "web" }, "does not reach"],
  ])("a certificate with %j fails", async (wrong, comment) => {
    await bench.exec(AUTHORITY);
    const result = await bench.state("x509.certificate_managed", { ...WEB, ...wrong });
    expect(result).toMatchObject({ result: false, comment: expect.stringContaining(comment) });
    expect(await bench.exec("ls")).not.toContain("web.crt");
  });
});
