#!/usr/bin/env node
import packageJson from "../../package.json" with { type: "json" };

const words = process.argv.slice(2);

// Answered before anything else is loaded.
if (words.length === 1 && words[0] === "--version") {
  console.log(`seaspray ${packageJson.version}`);
} else {
  const { main } = await import("./main.ts");
  await main(words);
}
