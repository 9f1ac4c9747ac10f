// A sound runtime that shares nothing with the reference. The script is the body of an async function in a worker
// thread, with no clock. A heartbeat is the watchdog. Marks are folders, made at the end. There is no result file.
const fs = require("node:fs");
const vm = require("node:vm");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");

if (isMainThread) {
  const request = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));
  fs.writeFileSync("script.js", request.source);
  const worker = new Worker(__filename, { workerData: request.source });
  const marks = new Set();
  let lastBeat = Infinity;
  const end = (status) => {
    for (const name of marks) fs.mkdirSync(`out/${name}.mark`, { recursive: true });
    process.exit(status);
  };
  worker.on("message", ({ name, status }) => {
    if (name) marks.add(name);
    else if (status === undefined) lastBeat = performance.now();
    else end(status);
  });
  const check = () => performance.now() - lastBeat > 1000 * request.limits.sync_seconds + 500 && end(124);
  setInterval(() => setImmediate(check), 50);
} else {
  const beat = () => parentPort.postMessage({});
  beat();
  setInterval(beat, 20);
  const run = vm.runInNewContext(`Date = undefined; (async (host, mark) => { "use strict"; ${workerData} })`);
  run((ms) => new Promise((resolve) => setTimeout(resolve, ms)), (name) => parentPort.postMessage({ name })).then(
    () => parentPort.postMessage({ status: 0 }),
    () => parentPort.postMessage({ status: 1 }),
  );
}
