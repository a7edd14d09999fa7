#!/usr/bin/env node
// Starts the binary that npm installed for this platform. The binary shares our stdio, so no message passes through Node.

const { spawn } = require("node:child_process");
const { constants } = require("node:os");

const isWindows = process.platform === "win32";

/** @type {NodeJS.Signals[]} */
const STOP_SIGNALS = isWindows ? ["SIGINT", "SIGBREAK"] : ["SIGINT", "SIGTERM", "SIGHUP"];

/**
 * @param {string} problem
 * @returns {never}
 */
function fail(problem) {
  console.error(`mcp-postgresql: ${problem}`);
  process.exit(1);
}

/** @returns {string} */
function findBinary() {
  /** @type {{ name: string, optionalDependencies: Record<string, string> }} */
  const launcher = require(`${__dirname}/package.json`);
  const platform = `${process.platform}-${process.arch}`;
  const name = `${launcher.name}-${platform}`;
  if (!(name in launcher.optionalDependencies)) {
    fail(`there is no binary for ${platform}. Build one from the source, with cargo install.`);
  }
  try {
    return require.resolve(`${name}/mcp-postgresql${isWindows ? ".exe" : ""}`);
  } catch {
    return fail(`${name} is not installed. Install again, with optional dependencies. On Linux it needs glibc.`);
  }
}

// Listening comes first: a signal in between would end us and leave the binary running.
for (const signal of STOP_SIGNALS) {
  // A Windows console tells the binary itself, and kill() there would give it no time to cancel its statement.
  process.on(signal, () => isWindows || child.kill(signal));
}

const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`cannot run the binary: ${error.message}`));
child.on("exit", (status, signal) => process.exit(signal ? 128 + constants.signals[signal] : (status ?? 1)));
