"""Pictures of cars with number plates, and of other text, for tests and benchmarks."""

import io
import random
import string

from PIL import Image, ImageDraw, ImageFilter, ImageFont

# In a pattern, A stands for a letter and 9 for a digit, and / starts the second line.
STYLES = {
    "british": {"pattern": "AA99 AAA", "ground": "gold", "band": "GB", "dealer": "Hill Motors"},
    "british front": {"pattern": "AA99 AAA"},
    "british square": {"pattern": "AA99/AAA", "ground": "gold", "size": (285, 203)},
    "black": {"pattern": "AAA 999A", "ground": "#181818", "ink": "silver"},
    "german": {"pattern": "A AA 9999", "band": "D", "dealer": "AUTOHAUS 0711 4455"},
    "french": {"pattern": "AA-999-AA", "band": "F"},
    "californian": {"pattern": "9AAA999", "ink": "navy", "state": "California"},
    "texan": {"pattern": "AAA-9999", "state": "TEXAS", "dealer": "LONE STAR FORD 555-0142"},
    "ohioan": {"pattern": "AAA  9999", "ink": "darkred", "state": "OHIO", "ground": "#e8e8d8"},
}
SIZE = (640, 480)


def write(picture, text, box, colour, font=None):
    """Stretches the text to fill the box, which makes narrow characters as plates have."""
    face = ImageFont.truetype(font, 96) if font else ImageFont.load_default(96)
    mask = Image.new("L", (120 * len(text), 160))
    ImageDraw.Draw(mask).text((8, 8), text, 255, face, stroke_width=0 if font else 2)
    left, top, right, bottom = map(round, box)
    mask = mask.crop(mask.getbbox()).resize((right - left, bottom - top), Image.Resampling.LANCZOS)
    picture.paste(colour, (left, top), mask)


def random_text(style, rng: random.Random):
    choices = {"A": [c for c in string.ascii_uppercase if c not in "IOQ"], "9": string.digits}
    return "".join(rng.choice(choices.get(c, c)) for c in STYLES[style]["pattern"])


def spelling(text):
    return "".join(filter(str.isalnum, text))


def plate(text, style="british front", font=None):
    """The plate at one pixel to the millimetre."""
    look = {"ground": "white", "ink": "black"} | STYLES[style]
    width, height = look.get("size", (305, 152) if "state" in look else (520, 111))
    picture = Image.new("RGB", (width, height + 24 * ("dealer" in look)), "#202020")
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((3, 3, width - 4, height - 4), 8, look["ground"])
    left = 22
    if "band" in look:
        pen.rectangle((3, 3, 48, height - 4), "#1040b0")
        write(picture, look["band"], (12, height - 42, 40, height - 14), "white", font)
        left = 62
    if "dealer" in look:
        box = (width / 2 - 125, height + 3, width / 2 + 125, height + 19)
        write(picture, look["dealer"], box, "white", font)
    rows = [(16 + 93 * i, 95 + 93 * i) for i in range(2)]
    if "state" in look:
        half = 10 * len(look["state"])
        write(picture, look["state"], (width / 2 - half, 12, width / 2 + half, 38), "red", font)
        write(picture, "The Open Road", (90, 129, 215, 143), look["ink"], font)
        rows = [(50, 120)]
    for line, (top, bottom) in zip(text.split("/"), rows, strict=False):
        spare = max(0, width - 22 - left - 60 * len(line)) / 2
        write(picture, line, (left + spare, top, width - 22 - spare, bottom), look["ink"], font)
    return picture


def car(paint="navy", badge="GLC 300"):
    """The back of a car on a road. Its plate belongs at (320, 300)."""
    picture = Image.new("RGB", SIZE, "#70746f")
    pen = ImageDraw.Draw(picture)
    pen.rectangle((100, 370, 540, 420), "#151515")
    pen.polygon([(170, 70), (470, 70), (530, 200), (110, 200)], paint)
    pen.polygon([(185, 90), (455, 90), (495, 185), (145, 185)], "#1c2228")
    pen.rounded_rectangle((80, 195, 560, 385), 25, paint)
    for x in (88, 492):
        pen.rectangle((x, 215, x + 60, 255), "#a01010")
    write(picture, badge, (390, 212, 470, 228), "#909090" if paint == "white" else "#e0e0e0")
    return picture


def mount(scene, sign, middle=(320, 300), scale=0.35, turn=0, shear=0):
    """A copy of the scene with the sign on it."""
    lean = abs(shear) * sign.height
    slanted = sign.convert("RGBA").transform(
        (round(sign.width + lean), sign.height),
        Image.Transform.AFFINE,
        (1, shear, -lean if shear > 0 else 0, 0, 1, 0),
        Image.Resampling.BICUBIC,
    )
    turned = slanted.rotate(turn, Image.Resampling.BICUBIC, expand=True)
    small = turned.resize([round(side * scale) for side in turned.size], Image.Resampling.LANCZOS)
    scene = scene.copy()
    scene.paste(small, (middle[0] - small.width // 2, middle[1] - small.height // 2), small)
    return scene


def filmed(picture, blur=0.6):
    """The picture as a cheap camera would give it."""
    file = io.BytesIO()
    picture.filter(ImageFilter.GaussianBlur(blur)).save(file, "JPEG", quality=70)
    return Image.open(file)


def sign(text, ground="white", ink="black", font=None):
    """A board with one line of text, as close to a plate as a sign comes."""
    picture = Image.new("RGB", (58 * len(text) + 50, 115), ground)
    write(picture, text, (25, 20, picture.width - 25, 95), ink, font)
    return picture
