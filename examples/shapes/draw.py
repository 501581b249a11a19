"""Draw parts from a production line, and write a table of their pictures and bins.

Run it as `python draw.py FOLDER [ROWS]`.
"""

import csv
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

SIDE = 128
COLOURS = ("red", "green", "blue", "orange", "purple")
BINS = ("circle", "square", "triangle")


def draw(shape: str, chance: random.Random) -> Image.Image:
    image = Image.new("RGB", (SIDE, SIDE), "white")
    pen, colour, radius = ImageDraw.Draw(image), chance.choice(COLOURS), chance.randint(28, 48)
    circle = (chance.randint(radius, SIDE - radius), chance.randint(radius, SIDE - radius), radius)
    corners = {"circle": 90, "square": 4, "triangle": 3}[shape]
    pen.regular_polygon(circle, corners, fill=colour)
    return image


def main(folder: Path, count: int = 90) -> None:
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    chance = random.Random(0)
    rows = [(f"photos/{number}.png", BINS[number % len(BINS)]) for number in range(count)]
    for name, shape in rows:
        draw(shape, chance).save(folder / name)
    with (folder / "parts.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "label"), *rows])


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
