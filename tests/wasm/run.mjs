// Runs the checks in the WebAssembly module that the argument names. A panic there throws here.
import { readFileSync } from "node:fs";

const print = (start, length) =>
  console.log(new TextDecoder().decode(new Uint8Array(instance.exports.memory.buffer, start, length)));
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]), { host: { print } });
instance.exports.check();
