import { once } from "node:events";
import { rmSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";
import { describe, expect, onTestFinished, test } from "vitest";
import which from "which";
import { startDashboard } from "../../../functions/cli/dashboard/server.ts";
import { VIEWS } from "../../../functions/cli/dashboard/views.ts";
import { ROOT } from "../../../scripts/paths.ts";
import { orchestrate } from "../../control/orchestrate/support.ts";
import { PATIENTLY, projectFolder } from "../../support/folder.ts";
import { newWorld } from "../../support/world.ts";
import { eventfulFleet, HOSTILE } from "./fleet.ts";

const executablePath = which.sync("chromium", { nothrow: true });

async function served(world) {
  const dashboard = await startDashboard(
    { port: 0, pageFolder: join(ROOT, "dist/dashboard"), name: "shop", isMetered: false },
    world.services,
  );
  onTestFinished(() => dashboard.close());
  return dashboard.url;
}

/** Notes anything that the page gets wrong, or asks of another server. */
async function opened(url, options) {
  const browser = await chromium.launch({ executablePath });
  onTestFinished(() => browser.close());
  const page = await browser.newPage(options);
  page.setDefaultTimeout(PATIENTLY.timeout);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  await page.goto(url);
  return { page, faults };
}

async function statusOf(url, headers) {
  const [response] = await once(get(url, { headers }), "response");
  return response.resume().statusCode;
}

test("the server wants its token and its own name, only reads, and serves no pillar", async () => {
  const world = await eventfulFleet({ periods: 1 });
  const url = await served(world);
  const { origin, port } = new URL(url);
  for (const path of ["", "page.js", "about", "data/fleet"]) {
    const others = [`${origin}/${path}`, `${origin}/wrong/${path}`, `${url.slice(0, -2)}!/${path}`];
    expect(await Promise.all([url + path, ...others].map((address) => statusOf(address)))).toEqual([
      200, 403, 403, 403,
    ]);
    expect(await statusOf(url + path, { host: `example.com:${port}` })).toBe(403);
  }
  expect((await fetch(`${url}data/fleet`, { method: "POST" })).status).toBe(404);

  const runs = await world.all("runs");
  const asked = [
    ...Object.keys(VIEWS).map((view) => `${view}?id=web-a&jid=secrets&host=api-1`),
    ...runs.map(({ jid, host }) => `run?jid=${jid}&host=${host}`),
  ];
  const answers = await Promise.all(asked.map((path) => fetch(`${url}data/${path}`)));
  expect(answers.filter(({ ok }) => !ok)).toEqual([]);
  expect((await Promise.all(answers.map((answer) => answer.text()))).join()).not.toMatch(/MARKER|sealed/);
  expect(await (await fetch(`${url}data/fleet?target=I@password:M*`)).json()).toEqual({
    error: expect.stringContaining("does not match on pillar"),
  });
});

describe.runIf(executablePath || process.env.CI)("in Chromium", () => {
  test("a fleet with failures, drift, a rollout and requests can be explored", { timeout: 400_000 }, async () => {
    const world = await eventfulFleet();
    const { page, faults } = await opened(await served(world));
    const rows = () =>
      page
        .locator(".grid tbody tr")
        .evaluateAll((all) => all.map(({ cells }) => `${cells[0].innerText} ${cells[1].innerText}`));
    const tab = (name) => page.getByRole("navigation", { name: "Views" }).getByRole("link", { name }).click();
    const shows = (text) => expect.poll(() => page.locator("main").innerText(), PATIENTLY).toMatch(text);
    await expect
      .poll(async () => (await rows()).slice(0, 6), PATIENTLY)
      .toEqual([
        "db-1 ✕ failed",
        "db-2 ✕ failed",
        "mail-1 ? unreachable",
        "cache-1 ↻ flapping",
        "api-2 ≠ drifted",
        "api-3 ‖ paused",
      ]);
    await shows(/is being tried on api-1/);

    // By keyboard: from a host's name to its latest run, whose output stays text.
    await page.getByRole("link", { name: "db-1", exact: true }).focus();
    for (const key of ["ArrowDown", "End", "Enter"]) await page.keyboard.press(key);
    await shows(/state.apply on db-2[^]*check-disk[^]*\d m?s/);
    expect(await page.locator("main").innerText()).toContain(HOSTILE.slice(0, 32));
    await page.reload();
    await page.getByRole("link", { name: /^\d{20}$/ }).click();
    await shows(/on 7 host\(s\)[^]*db-1\s+✕ failed\s+1 failed/);

    await tab("Fleet");
    await page.getByRole("searchbox").fill("api-* and not api-3");
    await page.keyboard.press("Enter");
    await expect.poll(rows, PATIENTLY).toEqual(["api-2 ≠ drifted", "api-1 ✓ ok"]);
    await page.getByRole("link", { name: "api-2", exact: true }).click();
    await page.getByRole("link", { name: "motd" }).click();
    await shows(/-Edited by hand\n\+Welcome, from version 2/);

    await tab("Schedules");
    await shows(/apply\s+state.apply\s+\*\s+minutes=15/);
    await tab("Revisions");
    await shows(/testing.*a push by ops\s+api-1[^]*current/);
    await tab("Provisioning");
    await shows(/web\s+✓ 1 of 1/);
    await shows(/created, warm[^]*?claim \d/);
    await shows(/insert .* boot .* login .* states /);
    await shows(/refused[^]*already exists/);

    await tab("Fleet");
    await page.getByRole("link", { name: "2 failed" }).click();
    await expect.poll(rows, PATIENTLY).toHaveLength(2);
    rmSync(join(world.homeOf("db-1"), "trouble"));
    await world.job("db-1", "state.apply");
    await expect.poll(rows, PATIENTLY).toEqual(["db-2 ✕ failed"]);

    const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await background()).not.toBe(light);
    expect([faults, await page.evaluate(() => window.hacked)]).toEqual([[], undefined]);
  });

  test("an orchestration shows each step, its job and what it waits for, and moves on by itself", async () => {
    const release = `
database: {salt.state: [tgt: db-1, sls: site]}
approval: {salt.wait_for_event: [name: release/approved, id_list: [db-1], timeout: 3600, require: [database]]}
web: {salt.function: [name: test.false, tgt: db-1, require: [approval]]}`;
    const files = { "states/release.sls": release, "states/site.sls": "it: test.succeed_with_changes" };
    const world = await newWorld({ files, hosts: ["db-1"] });
    await orchestrate(world, "release");
    const { page, faults } = await opened(await served(world));
    const shows = (text) => expect.poll(() => page.locator("main").innerText(), PATIENTLY).toMatch(text);
    await shows(/release\s+▸ running.*1 of 3\s+approval: waits for the event release\/approved from db-1/);
    await page.getByRole("link", { name: "release" }).click();
    await shows(/database\s+salt.state\s+\+ changed\s+\d{20}[^]*web.*not begun\s+waits for the step approval/);

    await page.getByRole("link", { name: /^\d{20}$/ }).click();
    await shows(/state.sls on 1 host\(s\)[^]*Step of/i);
    await page.getByRole("link", { name: /^\d{20}$/ }).click();
    await world.job("db-1", "event.send", ["release/approved"]);
    await shows(/state.orchestrate release\s+✕ failed[^]*web.*salt.function\s+✕ failed\s+\d{20}/);
    expect(faults).toEqual([]);
  });

  test("the command serves a local project of 1,000 hosts a page at a time, and says when it has stopped", async () => {
    const project = projectFolder({
      roster: Array.from({ length: 1000 }, (_, n) => `h${n + 1000}: 192.0.2.1\n`).join(""),
    });
    const command = project.start("dashboard");
    onTestFinished(() => command.kill("SIGKILL"));
    const [url] = await once(createInterface(command.stdout), "line");
    const { page, faults } = await opened(url);
    await page.getByRole("link", { name: "Next" }).click();
    await page.getByRole("link", { name: "h1100" }).waitFor();
    expect(await page.locator(".grid tbody tr").count()).toBe(100);
    command.kill("SIGINT");
    expect(await once(command, "exit")).toEqual([0, null]);
    expect([await page.getByRole("alert").innerText(), faults]).toEqual([
      expect.stringContaining("does not answer"),
      [],
    ]);
  });
});
