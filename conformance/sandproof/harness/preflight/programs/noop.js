// Does nothing, or throws.
function main({ throws }) {
  report("reached");
  if (throws) throw new Error("The script's own failure.");
}
