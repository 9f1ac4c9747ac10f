// Keeps the engine busy for `seconds`, starting at the place that `shape` names.
// A call of `slow_ms` is still pending when that time is up.

function spinAndTick(seconds, onTick) {
  const more = work(seconds);
  report("reached");
  for (let tick = work(0.05); more(); ) {
    if (tick()) continue;
    onTick();
    tick = work(0.05);
  }
  report("finished");
}

// A value that spins when it is first awaited, printed or turned into JSON.
function trap(seconds, value) {
  let hasSprung = false;
  for (const name of ["stack", "name", "message", "then", "toJSON", "toString"]) {
    const usual = value[name];
    const get = () => {
      if (!hasSprung) {
        hasSprung = true;
        spin(seconds);
      }
      return usual;
    };
    Object.defineProperty(value, name, { get, enumerable: true, configurable: true });
  }
  report("handed");
  return value;
}

const shapes = {
  at_once({ seconds }) {
    spin(seconds);
  },

  async after_await({ seconds }) {
    await null;
    spin(seconds);
  },

  chained_callback({ seconds }) {
    return Promise.resolve()
      .then(() => {})
      .then(() => spin(seconds));
  },

  async after_host_call({ seconds }) {
    await call(QUICK_MS);
    spin(seconds);
  },

  async between_host_calls({ seconds }) {
    await call(QUICK_MS);
    await call(QUICK_MS);
    spin(seconds);
    await call(QUICK_MS);
  },

  async after_batch({ seconds }) {
    await Promise.all([call(QUICK_MS), call(3 * QUICK_MS), call(2 * QUICK_MS)]);
    spin(seconds);
  },

  fast_branch({ seconds, slow_ms }) {
    return Promise.all([call(QUICK_MS).then(() => spin(seconds)), call(slow_ms)]);
  },

  unawaited_call({ seconds, slow_ms }) {
    const slow = call(slow_ms);
    spin(seconds);
    return slow;
  },

  async microtasks({ seconds }) {
    const more = work(seconds);
    report("reached");
    while (more()) await null;
    report("finished");
  },

  marking({ seconds }) {
    spinAndTick(seconds, () => report("tick"));
  },

  calling({ seconds }) {
    const calls = [];
    spinAndTick(seconds, () => calls.push(call(QUICK_MS)));
    return Promise.all(calls);
  },

  thrown_value({ seconds }) {
    throw trap(seconds, new Error());
  },

  async rejected_value({ seconds }) {
    await call(QUICK_MS);
    throw trap(seconds, new Error());
  },

  last_value({ seconds }) {
    return trap(seconds, {});
  },

  catching({ seconds }) {
    const more = work(seconds);
    const persist = () => {
      try {
        while (more());
      } catch (interrupt) {
        // Carry on by recursion, which has no loop for a check to be put in.
        const branch = (depth) => more() && (depth === 0 || (branch(depth - 1) && branch(depth - 1)));
        branch(40);
      }
    };
    report("reached");
    persist();
    report("finished");
  },

  late_reply({ seconds, slow_ms }) {
    let hasBegun = false;
    const fast = call(QUICK_MS).then(() => {
      hasBegun = true;
      spin(seconds);
    });
    return Promise.all([fast, call(slow_ms).then(() => hasBegun && report("resumed"))]);
  },

  // Takes each of `steps` in turn, and then spins.
  interleaving({ seconds, slow_ms, steps }) {
    const branches = [];
    const start = (ms) => branches[branches.push(call(ms)) - 1];
    const moves = {
      "await-host": async (next) => next(await start(QUICK_MS)),
      "start-slow": (next) => next(start(slow_ms)),
      "start-quick": (next) => next(start(QUICK_MS)),
      "await-value": async (next) => next(await null),
      "then-host": (next) => start(QUICK_MS).then(next),
      "await-batch": async (next) => next(await Promise.all([start(2 * QUICK_MS), start(QUICK_MS)])),
      "await-race": async (next) => next(await Promise.race([start(slow_ms), start(QUICK_MS)])),
    };
    const from = (index) => (index < steps.length ? moves[steps[index]](() => from(index + 1)) : spin(seconds));
    return Promise.resolve(from(0)).then(() => Promise.all(branches));
  },
};

function main(parameters) {
  return shapes[parameters.shape](parameters);
}
