// From a local time to an instant. The engine takes the zone's offset at the wrong moment, so its
// own answer is an hour out for some hours around each change of the clocks.
"use strict";
const EngineDate = Date;
const { parse: engineParse, UTC, prototype } = Date;
const { getTime, setTime } = prototype;
const DAY = 86_400_000;
/** Text that names a zone, or an ISO date with no time, which is in UTC. */
const NOT_LOCAL = /(?<![a-z])(z|utc?|gmt|[ecmp][sd]t|[wce]es?t)(?![a-z])|:[\d.,]+\s*([ap]m\s*)?[+-]\d|^\d{4}(-\d\d){0,2}$/i;

const offsetAt = (time) => new EngineDate(time).getTimezoneOffset() * -60_000;

/** `local` is a clock's reading as if in UTC. A skipped or repeated time takes the earlier offset. */
function instantOf(local) {
  const [before, after] = [offsetAt(local - DAY), offsetAt(local + DAY)];
  const fits = (offset) => offsetAt(local - offset) === offset;
  return local - (before === after || fits(before) || !fits(after) ? before : after);
}

function parse(given) {
  const text = String(given);
  const time = engineParse(text);
  if (NOT_LOCAL.test(text) || offsetAt(time - DAY) === offsetAt(time + DAY)) return time;
  const local = engineParse(text + (/\dT\d/.test(text) ? "Z" : " GMT"));
  return Number.isNaN(local) ? time : instantOf(local);
}

for (const field of ["FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds"]) {
  const setInUtc = prototype[`setUTC${field}`];
  prototype[`set${field}`] = new Proxy(prototype[`set${field}`], {
    apply(_, date, values) {
      const time = getTime.call(date);
      return setTime.call(date, instantOf(setInUtc.apply(new EngineDate(time + offsetAt(time)), values)));
    },
  });
}

EngineDate.parse = parse;
globalThis.Date = prototype.constructor = new Proxy(EngineDate, {
  construct(target, values, subclass) {
    if (values.length > 1) values = [instantOf(UTC(...values))];
    else if (typeof values[0] === "string") values = [parse(values[0])];
    return Reflect.construct(target, values, subclass);
  },
});
