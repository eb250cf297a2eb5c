"""Draws a line, and saves it as a PNG."""

import io

import matplotlib.pyplot as plt

SCALE = 100

plt.switch_backend("Agg")
plt.plot([n * n % 1009 for n in range(2 * SCALE**2)])
plt.title("Squares")
picture = io.BytesIO()
plt.savefig(picture, format="png")
plt.close()
print(picture.getvalue()[1:24].hex())
