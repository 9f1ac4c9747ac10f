// Holds text that is easily damaged on its way into an engine, and says whether it arrived.
function main() {
  report("reached");
  const text = ["$&", "$$", '\\"', `${"`"}`, "é€日😀"].join("");
  const expected = [36, 38, 36, 36, 92, 34, 96, 0xe9, 0x20ac, 0x65e5, 0x1f600];
  if (text === String.fromCodePoint(...expected)) report("intact");
}
