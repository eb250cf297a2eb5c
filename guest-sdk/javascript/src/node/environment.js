// `process.env`, and the time zone that it names. Both are read from the host on first use.
"use strict";
const { unsupported } = require("../failure");
const { imports } = require("../host");

const UTC = /^(:?(Etc\/)?(UTC|UCT|GMT|Universal|Zulu)0?)?$/;

let isInUtc = false;

/** As in Node, a value becomes text, and assigning `TZ` changes local time. */
function readEnvironment() {
  const variables = Object.fromEntries(imports.snapshots.environment());
  const callersZone = variables.TZ;
  function chooseZone(zone) {
    if (zone !== callersZone && !UTC.test(zone))
      throw unsupported(`setting \`TZ\` to ${zone}`, "only UTC and the caller's time zone are");
    isInUtc = zone !== callersZone;
  }
  return new Proxy(variables, {
    set(_, name, value) {
      const text = `${value}`;
      if (name === "TZ") chooseZone(text);
      return Reflect.set(variables, name, text);
    },
    deleteProperty(_, name) {
      if (name === "TZ") chooseZone(callersZone);
      return delete variables[name];
    },
  });
}

/** How far local time is ahead of UTC, in seconds, at a number of seconds since 1970. */
const offsetAt = (seconds) => (isInUtc ? 0 : imports.system.utcOffsetAt(seconds).seconds);

module.exports = { readEnvironment, offsetAt };
