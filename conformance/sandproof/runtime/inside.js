// The end of every script. It relies on `host`, `mark` and ES2017, and on nothing else.

// A name is 1 to 20 small letters.
function report(name) {
  mark([task_config.head, name, task_config.tail].join(""));
}

report("started");
const running = main(task_config.parameters);
// Runtimes learn in three ways that a script is over. One that makes it a module or the body of an async
// function needs it to await. Anywhere else, this line calls a function that does not exist.
try {
  await (running);
} catch (error) {
  if (!(error instanceof ReferenceError)) throw error;
}
// Another waits for its last value, and the third until no host call is pending.
running;
