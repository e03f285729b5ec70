import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import getPort from "get-port";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import which from "which";
import { toStoredJson } from "../../../functions/language/values/stored-json.ts";
import { PATIENTLY, projectFolder } from "../../support/folder.ts";
import { pillarOf, siteOf } from "./site.ts";

const VAULT = process.env.SEASPRAY_VAULT ?? which.sync("vault", { nothrow: true });
const ROOT_TOKEN = "the-root-token";

// The tests follow one real server, in order.
describe.skipIf(!VAULT && !process.env.CI)("HashiCorp's Vault", () => {
  const home = projectFolder().path;
  let server, plain, secure;

  async function send(method, path, body) {
    const response = await fetch(`${plain}/v1/${path}`, {
      method,
      headers: { "x-vault-token": ROOT_TOKEN },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.status === 204 ? undefined : response.json();
  }
  const allow = (name, path) =>
    send("PUT", `sys/policies/acl/${name}`, { policy: `path "${path}" { capabilities = ["read"] }` });
  const site = (vault, more, files) =>
    siteOf({
      master: JSON.stringify({ vault: { server: { url: plain }, auth: { token: ROOT_TOKEN }, ...vault }, ...more }),
      ...files,
    });
  const reading = (conf, vault, files) => site(vault, { ext_pillar: [{ vault: conf }] }, files);

  beforeAll(async () => {
    const [port, securePort] = [await getPort(), await getPort()];
    [plain, secure] = [`http://127.0.0.1:${port}`, `https://127.0.0.1:${securePort}`];
    const listener = {
      tcp: { address: `127.0.0.1:${port}`, cluster_address: `127.0.0.1:${await getPort()}`, tls_disable: true },
    };
    const settings = join(projectFolder({ "vault.json": JSON.stringify({ listener }) }).path, "vault.json");
    const flags = [
      `-dev-root-token-id=${ROOT_TOKEN}`,
      `-dev-listen-address=127.0.0.1:${securePort}`,
      `-config=${settings}`,
    ];
    server = spawn(VAULT, ["server", "-dev-tls", `-dev-tls-cert-dir=${home}`, ...flags], {
      env: { HOME: home },
      stdio: "ignore",
    });
    await vi.waitFor(() => send("POST", "secret/data/app", { data: { pw: "v2-pw", port: 5432 } }), PATIENTLY);
    await send("POST", "sys/mounts/old", { type: "kv", options: { version: "1" } });
    await send("POST", "old/app", { pw: "v1-pw" });
    for (const name of ["hosts/h1", "roles/web", "roles/db"])
      await send("POST", `secret/data/${name}`, { data: { names: [name] } });
  });
  afterAll(() => server?.kill("SIGKILL"));

  test.each([
    ["path=secret/app", { pw: "v2-pw", port: 5432 }],
    ["path=secret/data/app", { pw: "v2-pw", port: 5432 }],
    [{ conf: "path=old/app", nesting_key: "in" }, { in: { pw: "v1-pw" } }],
    ["path=secret/hosts/{minion}", { names: ["hosts/h1"] }],
    ["path=secret/none/{minion}", {}],
    ["path=secret/roles/{pillar[none]}", {}],
    [{ conf: "path=secret/roles/{pillar[roles]}", merge_lists: true }, { names: ["roles/web", "roles/db"] }],
  ])("ext_pillar %j", async (conf, expected) => {
    const pillar = await reading(conf, {}, pillarOf("roles: [web, mail, db]")).pillar();
    expect(pillar).toEqual({ roles: ["web", "mail", "db"], ...expected });
  });

  test("templates read secrets, which are masked, and see no credential", async () => {
    const files = pillarOf(`
whole: {{ salt.vault.read_secret('old/app') | tojson }}
field: {{ salt.vault.read_secret('secret/app', 'pw') }}
version: {{ salt.vault.read_secret('secret/app', metadata=True).metadata.version }}
none: {{ [salt.vault.read_secret('secret/none', default=None), salt.vault.read_secret('secret/app', 'x', default=1)] | tojson }}
sdb: {{ [salt.sdb.get('sdb://v/secret/app/pw'), salt.sdb.get('sdb://v/old/app?pw'), salt.sdb.get('sdb://v/secret/roles/db')] | tojson }}
auth: {{ opts.vault.auth | tojson }}`);
    const one = site({}, { v: { driver: "vault" } }, files);
    expect(await one.pillar()).toEqual({
      whole: { pw: "v1-pw" },
      field: "v2-pw",
      version: 1,
      none: [null, 1],
      sdb: ["v2-pw", "v1-pw", { names: ["roles/db"] }],
      auth: {},
    });
    expect(one.mask.text("v1-pw v2-pw")).toBe("<hidden> <hidden>");
    expect(toStoredJson(one.revision.options)).not.toContain(ROOT_TOKEN);
  });

  test.each([
    ["a secret that all hosts should get is missing", "path=secret/none", {}, /no secret at secret\/none/],
    ["the engine is missing", "path=typo/{minion}", {}, /would not give typo\/h1/],
    ["a path leads elsewhere", "path=secret/hosts/../app", {}, /not the path of a secret/],
    ["the token is wrong", "path=secret/app", { auth: { token: "wrong" } }, /status 403/],
    ["there is no token", "path=secret/app", { auth: {} }, /vault:auth:token is not set/],
    ["a setting is unknown", "path=secret/app", { auth: { method: "gcp" } }, /token or approle/],
  ])("the run fails if %s", async (_title, conf, vault, message) => {
    expect(await reading(conf, vault).pillar()).toMatch(message);
  });

  test("the server's certificate is checked", async () => {
    const ca = join(home, "vault-ca.pem");
    const over = (verify) => reading("path=old/app", { server: { url: secure, verify } }).pillar();
    expect(await over()).toMatch(/request to 127.0.0.1:\d+ failed.*certificate/);
    for (const verify of [false, ca, readFileSync(ca, "utf8")]) expect(await over(verify)).toEqual({ pw: "v1-pw" });
  });

  test("a cloud function logs in with an AppRole whose credentials are secrets", async () => {
    await allow("reader", "secret/data/app");
    await send("POST", "sys/auth/approle", { type: "approle" });
    await send("POST", "auth/approle/role/r", { token_policies: ["reader"] });
    const files = {
      ".seaspray/secrets/role": (await send("GET", "auth/approle/role/r/role-id")).data.role_id,
      ".seaspray/secrets/id": (await send("POST", "auth/approle/role/r/secret-id", {})).data.secret_id,
    };
    const auth = { method: "approle", role_id: "sdb://secrets/role", secret_id: "sdb://secrets/id" };
    const [allowed, denied] = ["path=secret/app", "path=secret/hosts/{minion}"].map((conf) =>
      reading(conf, { auth }, files),
    );
    expect(await allowed.pillar(allowed.inCloud)).toMatchObject({ pw: "v2-pw" });
    expect(await denied.pillar(denied.inCloud)).toMatch("permission denied");
  });

  test("a host reads only what its policies allow, whether they are named or are Salt's default", async () => {
    await allow("for-web", "old/app");
    const named = reading("path=old/app", { policies: { assign: ["for-{grains[role]}"] } });
    expect(await named.pillar({ grains: { role: "web" } })).toEqual({ pw: "v1-pw" });
    expect(await named.pillar({ grains: { role: "db" } })).toMatch(/status 403[^]*for-db/);
    expect(await named.pillar()).toMatch("No policy of vault:policies is for h1");

    await allow("saltstack/h1", "old/app");
    const usual = reading("path=old/app");
    expect(await usual.pillar()).toEqual({ pw: "v1-pw" });
    expect(await usual.pillar({ id: "h2" })).toMatch(/status 403[^]*saltstack\/h2/);
  });
});
