const DAY = 86400000;
const start = new Date("2024-01-31T22:30:00Z");
for (const days of [0, 1, 30]) {
  const date = new Date(start.getTime() + days * DAY);
  console.log(date.toISOString(), date.getDate(), date.getHours(), date.getTimezoneOffset(), date.toLocaleDateString(), date.toDateString());
}
console.log(start.toLocaleDateString("en-US", { weekday: "long", year: "numeric", month: "long", day: "numeric" }));
console.log(start.toLocaleString("en-US", { month: "short", year: "numeric", timeZone: "UTC" }), start.toLocaleTimeString().replace(/\s/, " "));
console.log(new Date(2024, 1, 30).toISOString(), Date.parse("March 5, 2024 10:00"), Date.parse("2024-03-05"), start.toUTCString());

// Local times around the changes of the clocks, with those that are skipped or repeated.
for (const [month, day] of [[3, 31], [10, 27]]) {
  for (const hour of [0, 1, 2, 3]) {
    const text = `2024-${String(month).padStart(2, "0")}-${day}T0${hour}:30`;
    const moved = new Date(2024, 0, 1, hour, 30);
    moved.setMonth(month - 1, day);
    console.log(new Date(2024, month - 1, day, hour, 30), moved, new Date(text), new Date(`${text}Z`), Date.parse(`${month}/${day}/2024 ${hour}:30`));
  }
}
console.log([0.5, null, 1234].toLocaleString("en-US", { style: "percent" }), "é".toLocaleUpperCase());

// The longest chain of tasks, by plain recursion.
const needs = (task) => (task === 0 ? [] : [task - 1]);
const depth = (task) => 1 + (needs(task).length ? depth(needs(task)[0]) : 0);
console.log(depth(5000));
try {
  (function forever() {
    forever();
  })();
} catch (error) {
  console.log(error.name);
}
