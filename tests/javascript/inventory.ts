import * as fs from "node:fs";
import type { Stats } from "node:fs";

enum Level { Low, High = 5, Critical }
const enum Unit { Piece = "pc" }
interface Item { readonly name: string; count: number; level?: Level }
type Totals<T extends string> = Partial<Record<T, number>>;

abstract class Store<T extends Item> {
  constructor(protected readonly path: string, private items: T[] = []) {}
  abstract label(item: T): string;
  add(item: T): this {
    this.items.push(item);
    return this;
  }
  save(): Stats {
    fs.writeFileSync(this.path, this.items.map((item) => this.label(item)).join("\n"));
    return fs.statSync(this.path);
  }
}

class Shelf extends Store<Item> {
  override label({ name, count, level = Level.Low }: Item): string {
    return `${name} ${count}${Unit.Piece} ${Level[level]}`;
  }
}

const first = <T,>(items: T[]): T => items[0]!;
const { size } = new Shelf("stock.txt").add({ name: "bolt", count: 3 }).add({ name: "nut", count: 0, level: Level.Critical }).save();
const totals = { bytes: size } satisfies Totals<"bytes">;
console.log(fs.readFileSync("stock.txt", "utf8") as string, totals, first<Level>([Level.Critical]));
