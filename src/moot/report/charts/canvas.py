"""Drawing in SVG. Everything is in `currentColor`, so a chart follows its page and still stands alone."""

import re
import textwrap
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from moot.util.text import escape_controls, replace_surrogates

WIDTH = 460
"""Narrow enough that a phone shrinks the text only a little."""
LINE = 17
LETTER = 7.2
"""A generous width for one character, since text cannot be measured here."""

_COLOURS = ("#1f6fb5", "#c2570c", "#15805c", "#9147b8", "#8a6d00", "#be3a5b")
_DASHES = ("none", "7 4", "2 3", "9 3 2 3", "4 4")
_SHAPES = (
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-3.6-3.6h7.2v7.2h-7.2z",
    "m0-5l4.8 8.4h-9.6z",
    "m0-5l5 5-5 5-5-5z",
    "m0 5l4.8-8.4h-9.6z",
    "m-4-4l8 8m0-8l-8 8",
)
_NOT_XML = re.compile("[\ufffe\uffff]")


@dataclass(frozen=True)
class Look:
    """Series differ in shape and dash as well as colour."""

    number: int = 0
    filled: bool = True


def legible(text: str) -> str:
    return _NOT_XML.sub("\ufffd", " ".join(escape_controls(replace_surrogates(text)).split()))


def shortened(text: str, room: float) -> str:
    """Cut in the middle, since the arms of a sweep differ at the end."""
    text, most = legible(text), max(int(room / LETTER), 5)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


class Canvas:
    def __init__(self, title: str) -> None:
        self.root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img", fill="currentColor")
        self.root.attrib |= {"font-family": "system-ui, Helvetica, Arial, sans-serif", "font-size": "13"}
        SubElement(self.root, "title").text = legible(title)

    def add(self, tag: str, look: Look | None = None, hint: str = "", **attributes: float | str) -> Element:
        element = SubElement(self.root, tag)
        for name, value in attributes.items():
            element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{round(value, 2):g}")
        if look:
            number = look.number % len(_COLOURS)
            element.attrib |= {"class": f"series-{number}", "color": _COLOURS[number], "fill": "currentColor"}
        if hint:
            SubElement(element, "title").text = legible(hint)
        return element

    def text(
        self, x: float, y: float, text: str, anchor: str = "start", *, quiet: bool = False, bold: bool = False
    ) -> Element:
        element = self.add("text", x=x, y=y, text_anchor=anchor)
        element.attrib |= {"opacity": "0.75"} if quiet else {"font-weight": "600"} if bold else {}
        element.text = legible(text)
        return element

    def caption(self, y: float, text: str) -> float:
        """Centred, on as many lines as it needs. Returns the height reached."""
        for line in textwrap.wrap(text, int(WIDTH / LETTER)):
            y += LINE
            self.text(WIDTH / 2, y, line, "middle", quiet=True)
        return y

    def rule(self, x1: float, y1: float, x2: float, y2: float, opacity: float = 0.14, dash: str = "none") -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke="currentColor", opacity=opacity, stroke_dasharray=dash)

    def stroke(self, path: str, look: Look, *, dashed: bool = False, width: float = 1.8) -> None:
        dash = _DASHES[look.number % len(_DASHES)] if dashed else "none"
        self.add("path", look, d=path, stroke="currentColor", stroke_width=width, stroke_dasharray=dash).set(
            "fill", "none"
        )

    def mark(self, x: float, y: float, look: Look, hint: str = "", size: float = 1.0) -> None:
        shape = _SHAPES[look.number % len(_SHAPES)]
        place = f"translate({x:.1f} {y:.1f}) scale({size:g})"
        mark = self.add("path", look, hint, d=f"M0 0{shape}", transform=place, stroke="currentColor", stroke_width=1.3)
        mark.set("fill-opacity", "1" if look.filled else "0")

    def svg(self, height: float) -> str:
        self.root.attrib |= {"viewBox": f"0 0 {WIDTH} {height:.0f}", "width": str(WIDTH), "height": f"{height:.0f}"}
        return tostring(self.root, encoding="unicode")
