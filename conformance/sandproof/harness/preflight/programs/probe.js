// A script can be told nothing, so it waits by the clock.
function main() {
  report("reached");
  for (const end = Date.now() + 1500; Date.now() < end; );
  report("outcome");
}
