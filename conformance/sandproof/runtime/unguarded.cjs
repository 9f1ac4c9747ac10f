// A script's control: `host` and `mark`, and no watchdog.
const fs = require("node:fs");
const timers = require("node:timers/promises");
const vm = require("node:vm");

vm.runInNewContext(process.argv[2], {
  host: (ms) => timers.setTimeout(ms),
  mark: (name) => fs.appendFileSync("marks", `${name}\n`),
});
