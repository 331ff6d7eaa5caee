// Usage: node run.js BINDINGS
const { equal, notEqual, match } = require("node:assert/strict");
globalThis.pause = require("node:timers/promises").setTimeout;
const wasm = require(process.argv[2]);

async function main() {
  const first = wasm.plain("a");
  equal(wasm.plain("a"), first);
  notEqual(wasm.plain("b"), first);
  wasm.invalidate("a");
  notEqual(wasm.plain("a"), first);
  equal(wasm.refreshed(), wasm.plain("a"));

  const [fresh, old] = [wasm.expiring(), wasm.revalidating()];
  equal(wasm.expiring(), fresh);
  await pause(600);
  notEqual(wasm.expiring(), fresh);
  equal(wasm.revalidating(), old);
  notEqual(wasm.revalidating(), old);

  equal(wasm.persisted(1), wasm.persisted(1));
  notEqual(wasm.persisted(2), wasm.persisted(1));
  equal(wasm.staged(), wasm.staged());
  equal(new Set(await Promise.all([wasm.slow(), wasm.slow(), wasm.slow()])).size, 1);
  notEqual(wasm.of_a_file(), wasm.of_a_file());

  equal(wasm.warnings().length, 1);
  match(wasm.warnings()[0], /results stay in memory/);
  console.log("wasm: all calls were right");
}

main();
