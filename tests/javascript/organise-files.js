const fs = require("fs");
const path = require("path");

function main() {
  fs.mkdirSync("inbox/old", { recursive: true });
  for (const name of ["a.jpg", "b.PDF", "old/c.txt", "résumé.txt"]) fs.writeFileSync(path.join("inbox", name), name.repeat(3));
  for (const entry of fs.readdirSync("inbox", { withFileTypes: true })) {
    if (entry.isDirectory()) continue;
    const folder = path.join("sorted", path.extname(entry.name).slice(1).toLowerCase());
    if (!fs.existsSync(folder)) fs.mkdirSync(folder, { recursive: true });
    fs.renameSync(path.join("inbox", entry.name), path.join(folder, entry.name));
  }
  fs.cpSync("inbox", "sorted/backup", { recursive: true });
  fs.rmSync("inbox", { recursive: true, force: true });
  fs.appendFileSync("sorted/jpg/a.jpg", "!");
  for (const name of fs.readdirSync("sorted", { recursive: true }).sort()) {
    const stats = fs.statSync(path.join("sorted", name));
    console.log("%s %s", name, stats.isFile() ? stats.size : "dir");
  }
  const fd = fs.openSync("sorted/jpg/a.jpg", "r+");
  fs.writeSync(fd, "XY", 2);
  const start = Buffer.alloc(6);
  console.log(fs.readSync(fd, start, 0, 6, 0), start.toString());
  fs.closeSync(fd);
  for (const attempt of [() => fs.readFileSync("absent"), () => fs.mkdirSync("sorted"), () => fs.rmdirSync("sorted"), () => fs.unlinkSync("sorted"), () => fs.accessSync("absent")]) {
    try {
      attempt();
    } catch (error) {
      console.log(error.code, error.message);
    }
  }
  fs.mkdirSync("private", 0o700);
  fs.mkdirSync("private", { recursive: true, mode: 0o755 });
  console.log(["private", fs.mkdtempSync("work-")].map((dir) => fs.statSync(dir).mode.toString(8)), path.format({ name: "a", ext: "txt" }));
  fs.readFile("sorted/pdf/b.PDF", "utf8", (error, text) => console.log(error, text));
}

if (require.main === module) main();
