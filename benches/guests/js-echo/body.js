export async function run(ctx, input) {
  return input;
}
