const DAY = 86400000;
const start = new Date("2024-01-31T22:30:00Z");
for (const days of [0, 1, 30]) {
  const date = new Date(start.getTime() + days * DAY);
  console.log(date.toISOString(), date.getDate(), date.getHours(), date.getTimezoneOffset(), date.toLocaleDateString(), date.toDateString());
}
console.log(start.toLocaleDateString("en-US", { weekday: "long", year: "numeric", month: "long", day: "numeric" }));
console.log(start.toLocaleString("en-US", { month: "short", year: "numeric", timeZone: "UTC" }), start.toLocaleTimeString().replace(/\s/, " "));
console.log(new Date(2024, 1, 30).toISOString(), Date.parse("March 5, 2024 10:00"), Date.parse("2024-03-05"), start.toUTCString());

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
