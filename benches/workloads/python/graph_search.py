"""Finds shortest paths and reachable nodes, with dictionaries, sets and queues."""

import heapq
from collections import deque

SCALE = 100

size = 250 * SCALE
edges = {
    node: {(node * step + step) % size: 1 + (node + step) % 9 for step in (1, 3, 7, 11)}
    for node in range(size)
}

distances, frontier = {0: 0}, [(0, 0)]
while frontier:
    distance, node = heapq.heappop(frontier)
    if distance > distances[node]:
        continue
    for neighbour, weight in edges[node].items():
        if distance + weight < distances.get(neighbour, float("inf")):
            distances[neighbour] = distance + weight
            heapq.heappush(frontier, (distance + weight, neighbour))

seen, queue = {0}, deque([0])
while queue:
    fresh = edges[queue.popleft()].keys() - seen
    seen |= fresh
    queue.extend(sorted(fresh))
print(sum(distances.values()), len(seen))
