"""Sorts, ranks and groups shuffled records."""

import bisect
import heapq
import itertools
import random
from operator import itemgetter

SCALE = 100

dice = random.Random(1)
people = [
    (f"name{dice.randrange(10**6)}", dice.randrange(90), dice.random()) for _ in range(250 * SCALE)
]
by_age = sorted(people, key=lambda person: (person[1], person[0]))
groups = {age: len(list(group)) for age, group in itertools.groupby(by_age, itemgetter(1))}
scores = sorted(score for _, _, score in people)
ranks = sum(bisect.bisect(scores, score) for _, _, score in people)
print(len(groups), ranks, heapq.nlargest(2, people, key=itemgetter(2)), sorted(people)[0])
