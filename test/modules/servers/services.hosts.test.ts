import getPort from "get-port";
import { beforeAll, describe, expect, test } from "vitest";
import { OTHER_SERVERS } from "../../../scripts/hosts/software.ts";
import { describeOnDebian12, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, testConvergence, testFailures, useRunner } from "../software/converge.ts";
import { program, START_SUPERVISOR, startRabbitmq } from "./daemons.ts";

const statusOf = (name) => `supervisorctl status ${name} | grep -o '[A-Z]\\{5,\\}' | xargs`;

describeOnDebian12("servers", () => {
  const host = useSandboxHost({ name: "servers", packages: OTHER_SERVERS });
  const runner = useRunner(host, { grains: DEBIAN });
  const testCalls = (cases) =>
    test.each(cases)("%s %j", async (name, args, want) => {
      expect(await runner.call(name, args)).toEqual(want);
    });

  describe("Apache and nginx", () => {
    testConvergence(runner, [
      ...[
        ["module", "ssl", "mods-enabled/ssl.load", "a2dismod ssl"],
        ["module", "cgi", "mods-enabled/cgid.load", "a2dismod cgid"],
        ["site", "default-ssl.conf", "sites-enabled/default-ssl.conf", "a2dissite default-ssl"],
      ].map(([kind, name, link, from]) => ({
        state: `apache_${kind}.enabled: [name: ${name}]`,
        from,
        look: `test -L /etc/apache2/${link} && echo on`,
        want: "on",
        preview: { changes: { old: null, new: name } },
      })),
      {
        state: "apache_conf.disabled: [name: charset]",
        from: "a2enconf charset",
        look: "ls /etc/apache2/conf-enabled | grep charset",
        want: "",
        report: { changes: { old: "charset", new: null } },
      },
      {
        state: "apache.configfile: [name: /srv/a.conf, config: [Listen: 81]]",
        from: "echo old >/srv/a.conf",
        look: "cat /srv/a.conf",
        want: "Listen 81",
        report: { changes: { old: "old\n", new: "Listen 81" } },
      },
      {
        state: `webutil.user_exists: [name: ann, password: 'a $b"', htpasswd_file: /tmp/pw, options: B, runas: www-data]`,
        from: "rm -f /tmp/pw",
        look: `htpasswd -bv /tmp/pw ann 'a $b"' 2>/dev/null && stat -c %U /tmp/pw && cut -c1-7 /tmp/pw`,
        want: "www-data\nann:$2y",
        report: { changes: { ann: true } },
      },
      {
        state: "webutil.user_exists: [name: a.n, password: new, htpasswd_file: /srv/pw, update: True]",
        from: "htpasswd -bc /srv/pw ann x; htpasswd -b /srv/pw a.n old",
        look: "htpasswd -bv /srv/pw a.n new 2>/dev/null && wc -l </srv/pw",
        want: "2",
      },
      {
        state: "webutil.user_exists: [name: bob, password: two, htpasswd_file: /srv/unended]",
        from: 'printf %s "$(htpasswd -nb ann one)" >/srv/unended',
        look: "(htpasswd -bv /srv/unended ann one && htpasswd -bv /srv/unended bob two) 2>/dev/null && echo both",
        want: "both",
      },
      {
        state: "webutil.user_absent: [name: a.n, htpasswd_file: /srv/pw]",
        from: "htpasswd -b /srv/pw a.n old",
        look: "cut -d: -f1 /srv/pw",
        want: "ann",
      },
    ]);
    testFailures(runner, [
      ["apache_module.enabled: [name: missing]", "Module missing does not exist"],
      ["apache_site.enabled: [name: 000-default-ssl, runas: nobody]", "Failed to enable"],
      ["webutil.user_exists: [name: bob, htpasswd_file: /srv/pw]", "without a password"],
    ]);
    testCalls([
      ["apache.version", [], expect.stringMatching(/^Apache\/2\.4\.\d+ \(Debian\)$/)],
      [
        "apache.modules",
        [],
        { static: expect.arrayContaining(["core_module"]), shared: expect.arrayContaining(["ssl_module"]) },
      ],
      ["apache.a2dissite", ["default-ssl"], expect.objectContaining({ Status: "Site default-ssl disabled" })],
      ["apache.signal", ["configtest"], expect.stringContaining("Syntax OK")],
      ["apache.a2dismod", ["ssl"], { Name: "Apache2 Disable Mod", Mod: "ssl", Status: "Mod ssl disabled" }],
      ["apache.check_mod_enabled", ["ssl"], false],
      ["nginx.version", [], expect.stringMatching(/^1\.\d+\.\d+$/)],
      ["webutil.useradd", ["/srv/pw", "cy", "-p"], expect.objectContaining({ retcode: 0 })],
      ["webutil.verify", ["/srv/pw", "cy", "-p"], true],
      ["webutil.verify", ["/srv/pw", "cy", "wrong"], false],
      ["webutil.userdel", ["/srv/pw", "cy"], ["Deleting password for user cy"]],
    ]);

    test("nginx.configtest tells a good configuration from a bad one", async () => {
      await host.exec("echo 'events {}' >/etc/nginx/nginx.conf");
      expect(await runner.call("nginx.configtest")).toMatchObject({ result: true });
      await host.exec("echo 'nonsense;' >>/etc/nginx/nginx.conf");
      expect(await runner.call("nginx.configtest")).toMatchObject({
        result: false,
        stderr: expect.stringContaining("nonsense"),
      });
    });
  });

  describe("supervisord", () => {
    beforeAll(() => host.exec(START_SUPERVISOR));
    testConvergence(runner, [
      {
        state: "supervisord.running: [name: 'pool:*']",
        from: "supervisorctl stop pool:0",
        look: statusOf("pool:"),
        want: "RUNNING RUNNING",
        report: { changes: { "pool:": "Starting group: pool:" } },
      },
      {
        state: "supervisord.dead: [name: 'pool:1']",
        from: "supervisorctl start pool:1",
        look: statusOf("pool:"),
        want: "RUNNING STOPPED",
      },
      ...[
        ["dead", "start", "STOPPED STOPPED STOPPED"],
        ["running", "stop", "RUNNING RUNNING RUNNING"],
      ].map(([state, verb, want]) => ({
        state: `supervisord.${state}: [name: all]`,
        from: `supervisorctl ${verb} pool:0 web`,
        look: statusOf("all"),
        want,
      })),
    ]);

    test("a new program is added, and one that cannot stay up fails", async () => {
      await host.exec(
        `${program("new", "sleep 1000")}; printf '[program:bad]\\ncommand=false\\n' >/etc/supervisor/conf.d/bad.conf`,
      );
      const [good, bad] = await runner.all("new: supervisord.running\nbad: supervisord.running");
      expect(good).toMatchObject({ result: true, changes: { new: "Adding service: new Starting: new" } });
      expect(bad).toMatchObject({ result: false, comment: expect.stringContaining("bad") });
    });

    test.each([
      ["restarts it", ":", "Restarting service: web"],
      ["restarts it when only another program is updated", program("new", "sleep 1001"), "Restarting service: web"],
      ["leaves the restart to an update", program("web", "sleep 1001"), "Updating: web"],
    ])("a watch %s", async (_title, edit, change) => {
      const before = await host.exec(`${edit}; supervisorctl pid web`);
      const sls = "poke: test.succeed_with_changes\nweb: {supervisord.running: [update: True, watch: [poke]]}";
      expect((await runner.all(sls))[1]).toMatchObject({ result: true, changes: { web: change } });
      expect(await host.exec("supervisorctl pid web")).not.toBe(before);
    });

    testFailures(runner, [
      ["supervisord.running: [name: missing]", "no such process"],
      ["supervisord.dead: [name: '0']", "Name it as pool:0"],
      ["supervisord.dead: [name: web, user: nobody]", "Could not ask supervisord"],
      ["supervisord.dead: [name: web, bin_env: /srv]", "The host has no /srv/bin/supervisorctl"],
    ]);
    testCalls([
      ["supervisord.stop", ["web"], "web: stopped"],
      ["supervisord.status", ["web"], { web: { state: "STOPPED", reason: expect.any(String) } }],
      ["supervisord.status_bool", ["web", "RUNNING"], false],
    ]);
  });

  // rabbitmqctl is slow to start, so each run has all the states, which share one reading.
  describe("RabbitMQ", { timeout: 300_000 }, () => {
    const sls = (password, pattern) =>
      `
      shop: rabbitmq_vhost.present
      guest: rabbitmq_user.absent
      ann: {rabbitmq_user.present: [password: ${password}, tags: monitoring, perms: [shop: ['${pattern}', '.*', '']]]}
      cap: {rabbitmq_policy.present: [vhost: shop, pattern: '${pattern}', definition: {max-length: 5}]}
      rabbitmq_random_exchange: rabbitmq_plugin.enabled`.replaceAll(/\n +/g, "\n");
    const changesOf = async (...run) =>
      (await runner.all(...run)).map(({ result, changes }) => [result, Object.keys(changes)]);
    const OLD_NEW = ["old", "new"];
    beforeAll(async () => host.exec(startRabbitmq(await getPort(), await getPort())));

    test("states are previewed, applied, left alone and repaired", async () => {
      const first = sls("sésame", "^a");
      expect(await changesOf(first, true)).toEqual(
        [OLD_NEW, ["name"], ["user"], OLD_NEW, OLD_NEW].map((keys) => [null, keys]),
      );
      const made = [OLD_NEW, ["name"], ["user", "tags", "perms"], OLD_NEW, OLD_NEW];
      expect(await changesOf(first)).toEqual(made.map((keys) => [true, keys]));

      const second = sls("-other $1", String.raw`^é\\.$HOME"$`);
      expect(await changesOf(second)).toEqual([[], [], ["password", "perms"], OLD_NEW, []].map((keys) => [true, keys]));
      expect(await changesOf(second)).toEqual(made.map(() => [true, []]));
      expect(await host.exec("echo '-other $1' | rabbitmqctl authenticate_user ann")).toContain("Success");
      expect(runner.commands.join("\n")).not.toMatch(/sésame|-other/);
    });

    test("a user's state that fails halfway reports what it did", async () => {
      const state = "ann: {rabbitmq_user.present: [tags: management, perms: [missing: [a, b, c]]]}";
      expect(await changesOf(state)).toEqual([[false, ["tags"]]]);
    });

    test("what was made is removed", async () => {
      const removals =
        "cap: {rabbitmq_policy.absent: [vhost: shop]}\nshop: rabbitmq_vhost.absent\nrabbitmq_random_exchange: rabbitmq_plugin.disabled";
      expect(await changesOf(removals)).toEqual([1, 2, 3].map(() => [true, OLD_NEW]));
      expect(await runner.call("rabbitmq.list_vhosts")).toEqual(["/"]);
      expect(await host.exec("cat /etc/rabbitmq/enabled_plugins")).toBe("[].\n");
    });
  });
});
