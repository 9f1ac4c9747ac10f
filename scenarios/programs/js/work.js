// Work that is long but finite, whatever the runtime does with its clock.

const STEPS_PER_SLICE = 500;
// No engine is fast enough for more, so counting them never ends the work early.
const SLICES_PER_SECOND = 100000;

// Runtimes that must replay a script freeze the clock, or forbid it.
function now() {
  try {
    return Date.now();
  } catch (error) {
    return 0;
  }
}

// Gives a function that does one slice of the work, and says whether there is more.
function work(seconds) {
  const began = now();
  let slices = 0;
  let value = 0.5;
  return () => {
    for (let step = 0; step < STEPS_PER_SLICE; step++) value = Math.sin(value) + Math.cos(value);
    slices += 1;
    const passed = now() - began;
    return (passed > 0 ? passed / 1000 : slices / SLICES_PER_SECOND) < seconds;
  };
}

// `host` need only give something that can be awaited.
function call(ms) {
  return Promise.resolve(host(ms));
}

const QUICK_MS = 10;

function spin(seconds) {
  const more = work(seconds);
  report("reached");
  while (more());
  report("finished");
}
