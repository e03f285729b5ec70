// Runs a command, and ends it with all its descendants when standard input closes: that is, when whoever started
// the keeper says so, or dies in any way. Firebase detaches its Java processes, so a process group would miss them.
import { spawn } from "node:child_process";
import treeKill from "tree-kill";

const [command, ...args] = process.argv.slice(2);
const child = spawn(command, args, { stdio: ["ignore", "inherit", "inherit"] });
let stopping = false;

child.on("exit", (code) => stopping || process.exit(code ?? 1));
process.stdin.resume().on("end", () => {
  stopping = true;
  treeKill(child.pid, "SIGKILL", () => process.exit(0));
});
