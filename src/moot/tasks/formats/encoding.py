"""From bytes to text, whichever system saved them."""

import codecs
import re

from moot.util.errors import MootError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SAMPLE = 200_000
_ACCENTED = "À-ÖØ-öø-ÿŒœŠšŽžŸ"
# What other code pages look like through Windows-1252: runs of accents, and symbols or capitals inside words.
_NOT_WESTERN = re.compile(
    rf"[{_ACCENTED}]{{4}}|[^\x00-\x7f]{{5}}|[a-z][À-ÖØ-ÞŒŠŽŸ]|[a-zà-ÿ][¡-¬¯±³¶¸¹¼-¿ˆ˜†‡‰‹›‚ƒ][a-zà-ÿ]"
    rf"|[{_ACCENTED}][¢-©¬¯±¶¸¼-¾ƒ†‡‰]|[¢-©¬¯±¶¸¼-¾ƒ†‡‰][{_ACCENTED}]|\ufffd"
)
_FENCE = re.compile(r"\s*```[\w-]*[ \t]*(?=\n)")


def decode(data: bytearray, file: str, encoding: str | None, warnings: list[str]) -> str:
    """The text, with every kind of line end as a line feed."""
    name = encoding or _unicode_form(data)
    try:
        text = data.decode(name or "utf-8")
    except LookupError:
        raise MootError(f"{encoding!r} is not an encoding. Try utf-8, cp1252, cp1251, gbk or shift_jis.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        if name or _mostly_utf8(data):
            raise MootError(
                f"{file}, line {line}: this is not valid {name or 'UTF-8, as the rest is'}. "
                "Save the file again as UTF-8, or set `encoding`."
            ) from None
        text = _legacy(data, file, warnings)
    return _unfenced(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a"))


def _unicode_form(data: bytearray) -> str | None:
    for mark, name in _MARKS:
        if data.startswith(mark):
            return name
    start = data[:400]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < len(start) / 16:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _mostly_utf8(data: bytearray) -> bool:
    text = data.decode("utf-8", "replace")
    broken = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - broken >= broken


def _legacy(data: bytearray, file: str, warnings: list[str]) -> str:
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())[:_SAMPLE]
    western = sample.decode("cp1252", "replace")
    words = [word for word in western.split() if not word.isascii()]
    name: str | None = "cp1252"
    if sum(bool(_NOT_WESTERN.search(word)) for word in words) > len(words) / 20:
        from charset_normalizer import from_bytes

        best = from_bytes(sample).best()
        name = best.encoding if best else None
        # A detector needs a good deal of text to tell one code page from the next.
        if not best or best.coherence < 0.2 or sum(byte > 127 for byte in sample) < 300:
            hint = f" (perhaps {name})" if name else ""
            raise MootError(f"{file} is neither UTF-8 nor Windows-1252. Save it as UTF-8, or set `encoding`{hint}.")
    try:
        text = data.decode(str(name))
    except UnicodeError:
        raise MootError(f"{file} is in no encoding that moot can tell. Save it as UTF-8, or set `encoding`.") from None
    word = re.search(r"\w{0,12}[^\x00-\x7f]\w{0,12}", sample.decode(str(name), "ignore"))
    warnings.append(
        f"{file} is not UTF-8 and was read as {name}. If {word and word.group()!r} looks wrong, set `encoding`."
    )
    return text


def _unfenced(text: str) -> str:
    """Without the code fence of a table pasted from a chat. Line numbers stay as they were."""
    opening = _FENCE.match(text)
    if opening and text.rstrip().endswith("\n```"):
        return "\n" * opening.group().count("\n") + text[opening.end() :].rstrip().removesuffix("```")
    return text
