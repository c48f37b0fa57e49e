// Prints a MessagePack file as JSON. It fails if anything follows the first value.
// Usage: read_msgpack.cjs FILE
const fs = require("node:fs");
const { decode } = require("@msgpack/msgpack");

console.log(JSON.stringify(decode(fs.readFileSync(process.argv[2]))));
