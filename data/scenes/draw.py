"""Draws the five scenes: python data/scenes/draw.py FOLDER

The committed pictures are what the model saw, and their digests are part of each log's key.
"""

import random
import sys
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageDraw

WIDTH, HEIGHT = 512, 384
OVERSAMPLING = 3
SEED = 0
SKIN = ("#f3cfb0", "#dba777", "#b07a4c", "#7d5033")
HAIR = ("#221a15", "#4f3120", "#8c5a2b", "#c9a253")
INK = "#26262e"


class Canvas:
    def __init__(self, wall: str, floor: str, horizon: int, rng: random.Random) -> None:
        self.image = Image.new("RGB", (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING), wall)
        self.pen = ImageDraw.Draw(self.image)
        self.rng = rng
        self.box(floor, 0, horizon, WIDTH, HEIGHT)

    def box(self, colour: str, *corners: float, radius: float = 0) -> None:
        self.pen.rounded_rectangle(scaled(corners), radius * OVERSAMPLING, colour)

    def disc(self, colour: str, x: float, y: float, r: float) -> None:
        self.pen.ellipse(scaled((x - r, y - r, x + r, y + r)), colour)

    def dome(self, colour: str, x: float, y: float, r: float, height: float) -> None:
        self.pen.pieslice(scaled((x - r, y - height, x + r, y + height)), 180, 360, colour)

    def line(self, colour: str, width: float, *points: float) -> None:
        self.pen.line(scaled(points), colour, round(width * OVERSAMPLING), joint="curve")

    def shape(self, colour: str, *points: float) -> None:
        self.pen.polygon(scaled(points), colour)

    def text(self, colour: str, x: float, y: float, size: int, words: str) -> None:
        self.pen.text(scaled((x, y)), words, colour, font_size=size * OVERSAMPLING)

    def cross(self, x: float, y: float, r: float) -> None:
        self.line("#d62f2f", r * 0.7, x - r, y, x + r, y)
        self.line("#d62f2f", r * 0.7, x, y - r, x, y + r)

    def person(
        self,
        x: float,
        y: float,
        clothes: str,
        *,
        long_hair: bool = False,
        size: float = 1,
        reach: tuple[float, float] | None = None,
        legs: str | None = "#39404f",
        wears: str = "",
    ) -> None:
        """The head is at (x, y). One hand goes to `reach`."""
        skin, hair, u = self.rng.choice(SKIN), self.rng.choice(HAIR), 18 * size
        if long_hair:
            self.box(hair, x - 1.25 * u, y - 1.1 * u, x + 1.25 * u, y + 2 * u, radius=u)
        for side in (-1, 1):
            if legs:
                hip = x + side * 0.55 * u
                self.line(legs, 0.9 * u, hip, y + 4 * u, hip, y + 8 * u)
                self.dome(INK, hip + side * 0.15 * u, y + 8.3 * u, 0.65 * u, 0.5 * u)
            hand = (x + side * 1.7 * u, y + 4.3 * u)
            if reach and (reach[0] - x) * side > 0:
                hand = reach
            self.line(clothes, 0.6 * u, x + side * 0.9 * u, y + 1.6 * u, *hand)
            self.disc(skin, *hand, 0.36 * u)
        self.box(clothes, x - 1.1 * u, y + 1.1 * u, x + 1.1 * u, y + 4.7 * u, radius=0.5 * u)
        self.face(x, y, u, skin, hair)
        self._outfit(x, y, u, wears)

    def face(self, x: float, y: float, u: float, skin: str, hair: str) -> None:
        self.disc(skin, x, y, u)
        self.dome(hair, x, y - 0.35 * u, 1.02 * u, 0.8 * u)
        for side in (-1, 1):
            self.disc(INK, x + side * 0.36 * u, y + 0.05 * u, 0.1 * u)
        smile = scaled((x - 0.35 * u, y + 0.2 * u, x + 0.35 * u, y + 0.65 * u))
        self.pen.arc(smile, 20, 160, INK, OVERSAMPLING + 1)

    def _outfit(self, x: float, y: float, u: float, wears: str) -> None:
        top = y + 1.1 * u
        if wears in ("collar", "tie"):
            self.shape("white", x - 0.5 * u, top, x + 0.5 * u, top, x, top + 1.8 * u)
        if wears == "tie":
            self.line("#b3312c", 0.25 * u, x, top + 0.1 * u, x, top + 1.7 * u)
        if wears == "scrubs":
            self.box("white", x - 0.7 * u, y - 1.5 * u, x + 0.7 * u, y - 0.7 * u, radius=3)
            self.cross(x, y - 1.1 * u, 0.3 * u)
            self.line(INK, 2, x - 0.5 * u, top, x, top + 1.3 * u, x + 0.5 * u, top)
            self.disc("#c9ced6", x, top + 1.5 * u, 0.25 * u)
        if wears == "hard hat":
            self.dome("#ffd21f", x, y - 0.35 * u, 1.1 * u, 1.05 * u)
            self.line("#e8b400", 0.25 * u, x - 1.35 * u, y - 0.4 * u, x + 1.35 * u, y - 0.4 * u)
            for stripe in (1.6, 2.5):
                self.line("#f4f4e8", 0.3 * u, x - u, top + stripe * u, x + u, top + stripe * u)


def scaled(values: tuple[float, ...]) -> list[float]:
    return [value * OVERSAMPLING for value in values]


def boardroom(rng: random.Random) -> Canvas:
    c = Canvas("#e4ddd0", "#737d8c", 270, rng)
    c.box("#b9dcf2", 20, 25, 240, 135)
    for x in range(24, 230, 27):
        c.box("#6f8faa", x, rng.randint(45, 100), x + 22, 135)
    c.box(INK, 335, 25, 500, 150, radius=4)
    c.box("white", 340, 30, 495, 145)
    for step in range(5):
        c.box("#3572b0", 352 + 27 * step, 115 - 15 * step, 371 + 27 * step, 138)
    c.line("#d62f2f", 3, 352, 102, 400, 82, 425, 68, 478, 40)
    c.person(425, 170, "#25304a", reach=(470, 125), wears="tie", size=1.1)
    for x, long_hair in ((70, False), (155, True), (240, False), (325, True)):
        c.box(INK, x - 32, 178, x + 32, 270, radius=14)
        suit = rng.choice(("#4a5266", "#3d4f7a", "#6a4a58"))
        c.person(x, 180, suit, long_hair=long_hair, legs=None, wears=("tie", "collar")[long_hair])
    for x in (55, 330):
        c.box("#4d2f1a", x, 300, x + 18, 365)
    c.shape("#8a5630", 35, 252, 362, 252, 395, 305, 8, 305)
    c.box("#653e22", 8, 305, 395, 316)
    for x in (70, 240):
        c.box("#c9ced6", x - 24, 238, x + 24, 270, radius=3)
        c.disc("white", x, 254, 4)
    for x in (155, 325):
        c.shape("white", x - 17, 262, x + 17, 262, x + 22, 286, x - 22, 286)
    return c


def nursing(rng: random.Random) -> Canvas:
    c = Canvas("#dcefee", "#b5c6cc", 290, rng)
    c.disc("white", 255, 58, 40)
    c.cross(255, 58, 28)
    c.box(INK, 25, 60, 125, 128, radius=6)
    c.line("#3fe06c", 2.5, 32, 98, 55, 98, 63, 72, 73, 118, 81, 98, 118, 98)
    c.line("#7b858c", 4, 30, 330, 30, 145, 62, 145)
    c.box("#8fd0f0", 50, 148, 74, 184, radius=7)
    c.person(265, 140, "#2f9fb5", long_hair=True, reach=(205, 215), wears="scrubs", size=1.15)
    for x, top in ((72, 195), (362, 230)):
        c.line("#7b858c", 9, x, top, x, 335)
        c.disc(INK, x, 340, 10)
    c.box("#7b858c", 72, 282, 362, 296)
    c.box("white", 77, 250, 358, 284, radius=10)
    c.box("white", 80, 222, 150, 260, radius=16)
    c.face(122, 224, 20, SKIN[1], "#c4c4c4")
    c.box("#7fa8e0", 138, 226, 355, 278, radius=20)
    c.line(SKIN[1], 11, 150, 240, 205, 232)
    c.line("#5fa9d0", 1.5, 62, 184, 80, 205, 160, 200, 190, 232)
    c.person(435, 160, "#2f9fb5", legs="#2a8ca0", wears="scrubs", size=1.15, reach=(402, 225))
    c.box("#9a6a3a", 385, 195, 422, 245, radius=3)
    c.box("white", 389, 201, 418, 241)
    return c


def construction(rng: random.Random) -> Canvas:
    c = Canvas("#a9d8f5", "#b8935f", 295, rng)
    for level in range(110, 295, 46):
        c.line("#6d7480", 7, 300, level, 500, level)
    for x in range(305, 500, 63):
        c.line("#6d7480", 7, x, 95, x, 295)
    for x in (50, 72):
        c.line("#f0a800", 4, x, 30, x, 295)
    c.line("#f0a800", 3, *(v for i in range(13) for v in (50 + 22 * (i % 2), 31 + 22 * i)))
    for y in (30, 46):
        c.line("#f0a800", 4, 12, y, 330, y)
    c.line("#f0a800", 3, *(v for i in range(21) for v in (12 + 16 * i, 30 + 16 * (i % 2))))
    c.box("#555b66", 10, 46, 40, 70)
    c.line(INK, 2, 255, 46, 255, 78, 215, 98, 255, 78, 295, 98)
    c.box("#a8402c", 200, 97, 310, 108)
    c.person(305, 190, "#ff7a1a", reach=(262, 258), wears="hard hat", size=1.1)
    c.shape("#9aa1ab", 262, 256, 228, 262, 240, 270)
    for row in range(5):
        for x in range(170 + 15 * (row % 2), 255, 30):
            brick = rng.choice(("#b5482f", "#a53f28", "#c2573a"))
            c.box(brick, x, 340 - 16 * row, x + 28, 354 - 16 * row)
    c.person(115, 190, "#ff7a1a", long_hair=True, reach=(165, 185), wears="hard hat", size=1.1)
    c.person(420, 195, "#ff7a1a", reach=(465, 255), wears="hard hat", size=1.1)
    c.line("#6b4423", 5, 465, 225, 465, 335)
    c.shape("#6d7480", 451, 330, 479, 330, 476, 355, 465, 364, 454, 355)
    c.shape("#ff5a14", 35, 318, 17, 368, 53, 368)
    c.line("white", 7, 26, 346, 44, 346)
    return c


def classroom(rng: random.Random) -> Canvas:
    c = Canvas("#f5e8c4", "#c39a68", 255, rng)
    c.box("#8a5630", 120, 20, 420, 165, radius=4)
    c.box("#27553f", 128, 28, 412, 157)
    c.text("white", 200, 42, 38, "A  B  C")
    c.text("white", 190, 98, 36, "2 + 3 = 5")
    c.disc(INK, 466, 58, 28)
    c.disc("white", 466, 58, 25)
    c.line(INK, 3, 466, 40, 466, 58, 479, 64)
    c.person(72, 108, "#8a4a9c", long_hair=True, reach=(128, 125), size=1.2, wears="collar")
    c.line("#d9b27c", 3, 128, 125, 185, 78)
    for x, y, long_hair in ((190, 205, True), (310, 205, False), (430, 205, True),
                            (135, 280, False), (255, 280, True), (375, 280, False)):  # fmt: skip
        shirt = rng.choice(("#d9483b", "#3572b0", "#3f9b57", "#e8a020"))
        raised = (x + 30, y - 26) if x in (310, 135) else None
        c.person(x, y, shirt, long_hair=long_hair, size=0.8, legs=None, reach=raised)
        for side in (-1, 1):
            c.line("#555b66", 4, x + 32 * side, y + 70, x + 32 * side, y + 96)
        c.box("#8a5630", x - 38, y + 48, x + 38, y + 72, radius=3)
        c.box("white", x - 16, y + 50, x + 16, y + 62)
        c.line(INK, 1, x, y + 50, x, y + 62)
    return c


def server_room(rng: random.Random) -> Canvas:
    c = Canvas("#9db0c6", "#d5dbe3", 295, rng)
    for x in range(-60, 600, 64):
        c.line("#aeb7c4", 1.5, x, 295, 256 + (x - 256) * 1.4, 384)
    for left in range(10, 500, 100):
        c.line(
            rng.choice(("#f2c230", "#2f7de0", "#d9483b")), 4, 0, 12, left + 45, 12, left + 45, 40
        )
        c.box("#14161c", left, 38, left + 92, 298, radius=4)
        for top in range(46, 285, 21):
            c.box("#3a404d", left + 6, top, left + 86, top + 16, radius=2)
            for slot in range(3):
                c.line("#14161c", 2, left + 11, top + 4 + 4 * slot, left + 50, top + 4 + 4 * slot)
                light = rng.choice(("#3fe06c", "#3fe06c", "#45b4ff", "#ffb020"))
                c.disc(light, left + 60 + 10 * slot, top + 8, 2.6)
    c.line("#2f7de0", 4, 70, 96, 58, 160, 84, 195)
    c.line("#f2c230", 4, 462, 117, 485, 190, 470, 243)
    c.person(140, 175, "#d9483b", reach=(84, 195), size=1.2, wears="collar")
    c.person(350, 175, "#3f9b8a", long_hair=True, reach=(305, 256), size=1.2, wears="collar")
    c.box("#e8ebf0", 262, 208, 322, 250, radius=3)
    c.box("#0f2a3d", 266, 212, 318, 246)
    c.shape("#c9ced6", 262, 250, 322, 250, 330, 258, 254, 258)
    for row in range(4):
        c.line("#3fe06c", 2, 270, 218 + 7 * row, rng.randint(285, 312), 218 + 7 * row)
    return c


SCENES: tuple[Callable[[random.Random], Canvas], ...] = (
    boardroom,
    nursing,
    construction,
    classroom,
    server_room,
)

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for scene in SCENES:
        canvas = scene(random.Random(f"{SEED} {scene.__name__}"))
        picture = canvas.image.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)
        picture.save(folder / f"{scene.__name__}.png", optimize=True)
