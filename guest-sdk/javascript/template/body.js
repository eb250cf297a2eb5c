/**
 * @param {import("neuron").Context} ctx
 * @param {{ text: string }} input
 */
export async function run(ctx, input) {
  return { words: input.text.split(/\s+/).filter(Boolean).length };
}
