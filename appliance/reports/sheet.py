"""Drawing on pages, in points from the top left. Text is only ever drawn as text, never parsed as markup."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from io import BytesIO
from itertools import pairwise
from pathlib import Path

from PIL import Image
from reportlab import rl_config
from reportlab.lib.pagesizes import A4, LETTER
from reportlab.lib.utils import ImageReader, simpleSplit
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

PAPERS = {"A4": A4, "Letter": LETTER}
# Pages are laid out as wide as A4 and as tall as Letter, so that they fit on both.
LEFT, RIGHT = 40, A4[0] - 40
WIDTH = RIGHT - LEFT
INK, MUTED, RULE, PANEL = "#14181f", "#515a68", "#b9c0ca", "#eff2f6"
REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"
LEADING = 1.35

# ASCII85 makes pictures a quarter larger, and is slow.
rl_config.useA85 = False


@cache
def _glyphs() -> frozenset[int]:
    """Registers the fonts, and returns the characters that both have."""
    fonts = [TTFont(name, Path(__file__).with_name("assets") / f"{name}.ttf") for name in (REGULAR, BOLD)]
    for font in fonts:
        pdfmetrics.registerFont(font)
    return frozenset.intersection(*(frozenset(font.face.charToGlyph) for font in fonts))


def can_draw(text: str) -> bool:
    """Right-to-left scripts cannot be drawn, since they would come out backwards."""
    return all(ord(each) in _glyphs() and unicodedata.bidirectional(each) not in ("R", "AL") for each in text)


def _drawable(text: str) -> str:
    return "".join(each if can_draw(each) else "?" for each in " ".join(text.split()))


class Sheet:
    def __init__(self, title: str, creator: str, paper: str) -> None:
        _glyphs()
        self._file = BytesIO()
        self._canvas = Canvas(self._file, pagesize=PAPERS[paper], initialFontName=REGULAR)
        self._margin, self.height = (PAPERS[paper][0] - A4[0]) / 2, PAPERS[paper][1]
        self._canvas.setTitle(title)
        self._canvas.setAuthor(creator)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float = 9.5,
        *,
        font: str = REGULAR,
        colour: str = INK,
        anchor: float = 0.0,
        width: float = WIDTH,
    ) -> None:
        """One line on the baseline `y`, shrunk and then cut to `width`. `anchor` is 0 for left and 1 for right."""
        text = _drawable(text[:400])
        natural = pdfmetrics.stringWidth(text, font, size)
        if natural > width:
            size *= max(0.75, width / natural)
            while pdfmetrics.stringWidth(text, font, size) > width + 0.01:
                text = text[:-2] + "…"
        self._canvas.setFont(font, size)
        self._canvas.setFillColor(colour)
        self._canvas.drawString(x - anchor * pdfmetrics.stringWidth(text, font, size), self.height - y, text)

    def paragraph(
        self,
        x: float,
        y: float,
        text: str,
        size: float = 9.5,
        *,
        font: str = REGULAR,
        colour: str = INK,
        width: float = WIDTH,
    ) -> float:
        """Wrapped lines from the baseline `y`. Returns the next baseline."""
        for line in simpleSplit(_drawable(text), font, size, width):
            self.text(x, y, line, size, font=font, colour=colour, width=width)
            y += size * LEADING
        return y

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self._canvas.setFillColor(colour)
        self._canvas.rect(x, self.height - y - height, width, height, stroke=0, fill=1)

    def rule(self, y: float) -> None:
        self.box(LEFT, y, WIDTH, 0.6, RULE)

    def picture(self, x: float, y: float, width: float, height: float, picture: Image.Image) -> None:
        file = BytesIO()
        picture.save(file, "JPEG", quality=92, subsampling=0)
        self._canvas.drawImage(ImageReader(file), x, self.height - y - height, width, height)

    def line(self, points: Sequence[tuple[float, float]], colour: str, width: float = 1, dashed: bool = False) -> None:
        self._canvas.setStrokeColor(colour)
        self._canvas.setLineWidth(width)
        self._canvas.setDash([3, 3] if dashed else [])
        self._canvas.lines([(x, self.height - y, u, self.height - v) for (x, y), (u, v) in pairwise(points)])

    def start_page(self) -> None:
        self._canvas.translate(self._margin, 0)

    def end_page(self) -> None:
        self._canvas.showPage()

    def finish(self) -> bytes:
        self._canvas.save()
        return self._file.getvalue()
