# Read by the scripts for dsh. `node -e "$confine" COMMAND...` runs the command with the working folder as its workspace.
confine='const { Context } = require("@deepseek-ai/cordis"), { LocalSandboxProvider: Local } = require("@deepseek-ai/dsh-sandbox-local");
const { argv } = new Local(new Context(), Local.Config({})).confine(process.argv.slice(1), { mode: "workspace-write", workspaceRoot: process.cwd() });
require("node:child_process").execFileSync(argv[0], argv.slice(1), { stdio: "inherit" });'
