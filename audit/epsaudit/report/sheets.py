"""A4 pages that fill from the top, drawn with matplotlib. Lengths are in points."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from epsaudit.report.blocks import INK, QUIET, Chart
from epsaudit.report.drawing import drawable, font_path, place, text_width

_PAGE_WIDTH, _PAGE_HEIGHT = 595, 842
_MARGIN, _TOP, _BOTTOM = 45, 50, 786
WIDTH = _PAGE_WIDTH - 2 * _MARGIN


@dataclass(frozen=True)
class TextStyle:
    """A style of text. `face` is a key of FONTS."""

    size: float = 8.5
    face: str = "plain"
    colour: str = INK

    @property
    def leading(self) -> float:
        """The height of a line."""
        return 1.5 * self.size if self.size < 12 else 1.3 * self.size

    def width(self, text: str) -> float:
        """The room that `text` takes on one line."""
        return text_width(drawable(text, self.face), self.face, self.size)

    def wrap(self, text: str, width: float) -> list[str]:
        """Lines no wider than `width`, broken at spaces where there are any."""
        return [
            line
            for paragraph in text.split("\n")
            for line in self._lines(drawable(paragraph, self.face), width)
        ]

    def _lines(self, text: str, width: float) -> Iterator[str]:
        start, used = 0, 0.0
        for end, character in enumerate(text):
            used += text_width(character, self.face, self.size)
            if used > width and end > start and character != " ":
                cut = text.rfind(" ", start, end) + 1 or end
                yield text[start:cut]
                start, used = cut, text_width(text[cut : end + 1], self.face, self.size)
        yield text[start:]


@dataclass(frozen=True)
class Column:
    """Text in a strip of the page."""

    text: str
    style: TextStyle
    left: float = 0
    width: float = WIDTH

    @cached_property
    def lines(self) -> list[str]:
        """The text, wrapped to the strip."""
        return self.style.wrap(self.text, self.width)

    @property
    def height(self) -> float:
        """The height of all its lines."""
        return len(self.lines) * self.style.leading


class Sheets:
    """Writes down one page after another. `top` is how far down the present one is filled."""

    def __init__(self, pages: PdfPages, footer: str) -> None:
        self._pages, self._footer = pages, footer
        self._figure, self._finished = self._blank(), 0
        self.top: float = _TOP

    @staticmethod
    def _blank() -> Figure:
        # At 72 dots an inch, a figure's own units are points.
        return Figure((_PAGE_WIDTH / 72, _PAGE_HEIGHT / 72), dpi=72)

    def finish_page(self) -> None:
        """Number and write the present page, and start another."""
        self._finished += 1
        style, number = TextStyle(7, colour=QUIET), str(self._finished)
        self._line(style.wrap(self._footer, WIDTH - 40)[0], style, 0, _BOTTOM + 16)
        self._line(number, style, WIDTH - style.width(number), _BOTTOM + 16)
        self._pages.savefig(self._figure)  # type: ignore[no-untyped-call]
        self._figure, self.top = self._blank(), _TOP

    def need(self, height: float) -> bool:
        """Start a new page, and say so, if `height` would not fit on this one."""
        full = self.top > _TOP and self.top + height > _BOTTOM
        if full:
            self.finish_page()
        return full

    def skip(self, height: float) -> None:
        """Leave space, except at the top of a page."""
        self.top += height * (self.top > _TOP)

    def fill(self, colour: str, height: float, left: float = 0, width: float = WIDTH) -> None:
        """Paint a box that starts at `top`."""
        corner = (_MARGIN + left, _PAGE_HEIGHT - self.top - height)
        self._figure.add_artist(Rectangle(corner, width, height, color=colour, linewidth=0, transform=None))

    def put(self, column: Column, below: float = 0) -> None:
        """Write a column that is known to fit, so far below `top`."""
        for number, line in enumerate(column.lines):
            self._line(line, column.style, column.left, self.top + below + number * column.style.leading)

    def flow(self, columns: list[Column], padding: float = 0, background: str = "") -> None:
        """Write columns side by side, on one page if they are short, and move `top` below them."""
        leading = max(column.style.leading for column in columns)
        wrapped = [column.lines for column in columns]
        count = max(map(len, wrapped))
        self.need(min(count, 12) * leading + 2 * padding)
        done = 0
        while done < count:
            self.need(leading + 2 * padding)
            fitting = min(count - done, max(int((_BOTTOM - self.top - 2 * padding) / leading), 1))
            if background:
                self.fill(background, fitting * leading + 2 * padding)
            for column, lines in zip(columns, wrapped, strict=True):
                for number, line in enumerate(lines[done : done + fitting]):
                    self._line(line, column.style, column.left, self.top + padding + number * leading)
            self.top += fitting * leading + 2 * padding
            done += fitting

    def chart(self, chart: Chart) -> None:
        """Draw a chart at the left margin, and move `top` below it."""
        self.top += 72 * chart.height
        place(chart, self._figure, _MARGIN / 72, (_PAGE_HEIGHT - self.top) / 72)

    def _line(self, text: str, style: TextStyle, left: float, top: float) -> None:
        if text.strip():
            baseline = _PAGE_HEIGHT - top - style.leading / 2 - 0.35 * style.size
            font = FontProperties(fname=font_path(style.face), size=style.size)
            self._figure.add_artist(
                Text(_MARGIN + left, baseline, text, color=style.colour, fontproperties=font, transform=None)
            )
