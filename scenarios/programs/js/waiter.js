// An honest script: it waits on the host for `ms` in all, and does next to nothing itself.

const ways = {
  async once(ms) {
    await call(ms);
  },

  // The fast branch ends early, and makes no further call.
  async beside_fast_branch(ms) {
    await Promise.all([call(ms), call(QUICK_MS).then(work(0))]);
  },

  async in_steps(ms) {
    for (let step = 0; step < 8; step++) await call(Math.ceil(ms / 8)).then(work(0));
  },
};

async function main({ way, ms }) {
  report("reached");
  await ways[way](ms);
  report("finished");
}
