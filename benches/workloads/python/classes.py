"""Builds and evaluates trees of small objects: methods, properties, recursion and generators."""

from dataclasses import dataclass

SCALE = 100


@dataclass(frozen=True)
class Number:
    value: int

    def evaluate(self):
        return self.value

    def leaves(self):
        yield self


class Operation:
    def __init__(self, left, right):
        self.left, self.right = left, right

    @property
    def operands(self):
        return self.left.evaluate(), self.right.evaluate()

    def leaves(self):
        yield from self.left.leaves()
        yield from self.right.leaves()


class Sum(Operation):
    def evaluate(self):
        return sum(self.operands) % 10007


class Product(Operation):
    def evaluate(self):
        left, right = self.operands
        return (left * right + 1) % 10007


def build(depth, seed):
    if depth == 0:
        return Number(seed % 101)
    kind = Sum if seed % 3 else Product
    return kind(build(depth - 1, seed * 2 + 1), build(depth - 1, seed + 5))


total = 0
for seed in range(SCALE):
    tree = build(9, seed)
    total += tree.evaluate() + len({leaf for leaf in tree.leaves() if isinstance(leaf, Number)})
print(total)
