"""Moves bodies under gravity, and summarises their speeds."""

import math
import statistics

SCALE = 100

bodies = [[math.cos(n) * n, math.sin(n) * n, -math.sin(n), math.cos(n), 1 / n] for n in range(1, 9)]
speeds = []
for _ in range(60 * SCALE):
    for index, one in enumerate(bodies):
        for other in bodies[index + 1 :]:
            dx, dy = other[0] - one[0], other[1] - one[1]
            squared = dx * dx + dy * dy + 0.5
            pull = 0.001 / (squared * math.sqrt(squared))
            one[2] += dx * pull * other[4]
            one[3] += dy * pull * other[4]
            other[2] -= dx * pull * one[4]
            other[3] -= dy * pull * one[4]
    for body in bodies:
        body[0] += body[2] * 0.001
        body[1] += body[3] * 0.001
    speeds.append(math.hypot(bodies[0][2], bodies[0][3]))
print(f"{statistics.fmean(speeds):.6f} {statistics.median(speeds):.6f}")
