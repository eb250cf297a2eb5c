import type { Context } from "neuron";

export async function run(ctx: Context, input: { text: string }) {
  return { words: input.text.split(/\s+/).filter(Boolean).length };
}
