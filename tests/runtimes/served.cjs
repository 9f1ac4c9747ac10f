// The reference runtime, or a faulty one, behind a service: `served.cjs serve SESSION RUNTIME`, `served.cjs ask ...`.
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const net = require("node:net");

const [role, session, path] = process.argv.slice(2);
process.chdir(session); // a socket's path must be short

if (role === "serve") {
  const service = spawn(process.execPath, [__filename, "listen", session, path], { stdio: ["ignore", "pipe", "ignore"] });
  service.stdout.once("data", () => process.exit());
} else if (role === "listen") {
  const run = (client) => (request) =>
    spawn(process.execPath, [path, String(request)], { stdio: "ignore" }).on("exit", () => client.end());
  net.createServer((client) => client.once("data", run(client))).listen("socket", () => fs.writeSync(1, "ready"));
} else {
  net.connect("socket").resume().write(path);
}
