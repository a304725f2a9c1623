"""Decodes a file's bytes, and says which encoding was used when it is not UTF-8."""

import json
import re
from collections import Counter

from moot.util.errors import MootError

_CANDIDATES = (
    *(f"cp{page}" for page in (850, 866, 874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5", "euc-jp", "koi8-r", "iso8859-2", "iso8859-5", "iso8859-7", "mac-roman"),
    *("utf-16-le", "utf-16-be"),
)
# Other code pages, read as Windows-1252, show runs of accents, and symbols or capitals inside words.
_GARBLED = re.compile(
    r"[À-ÖØ-öø-ÿŒœŠšŽžŸ]{4}|[^\x00-\x7f]{5}|[a-z][À-ÖØ-ÞŒŠŽŸ]|[a-zà-ÿ][¡-¬¯±³¶¸¹¼-¿ˆ˜†‡‰‹›‚ƒ][a-zà-ÿ]"
    r"|[À-ÖØ-öø-ÿ][¢-©¬¯±¶¸¼-¾ƒ†‡‰]|[¢-©¬¯±¶¸¼-¾ƒ†‡‰][À-ÖØ-öø-ÿ]|\ufffd"
)


def decode(data: bytes | bytearray, file: str, encoding: str | None, warnings: list[str], *, fix: str) -> str:
    """Return the text, in `encoding` or else in the detected one. `fix` tells the user how to correct a wrong one."""
    name = encoding or _detect(data, file, fix)
    try:
        text = data.decode(name).removeprefix("\ufeff")
    except LookupError:
        raise MootError(f"{encoding!r} is not an encoding. Try utf-8, cp1252, cp1251, gbk or shift_jis.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise MootError(f"{file}, line {line}: this is not valid {name}. To read it, {fix}.") from None
    if not encoding and not name.startswith("utf-8"):
        word = None if name.startswith("utf") else re.search(r"\w{0,12}[^\x00-\x7f]\w{0,12}", text)
        check = f" If {word[0]!r} looks wrong, {fix}." if word else ""
        warnings.append(f"{file} is not UTF-8 and was read as {name}.{check}")
    return text


def _detect(data: bytes | bytearray, file: str, fix: str) -> str:
    # Byte-order marks and zero bytes show the Unicode forms. chardet misses UTF-16 that is mostly digits.
    if (name := json.detect_encoding(data)) != "utf-8":
        return name
    wide = data[:400].count(0) > len(data[:400]) / 8
    if not wide and (data.isascii() or _is_mostly_utf8(data)):
        return name
    import chardet

    # ASCII reads the same in every code page, and would drown the words that tell them apart.
    words = Counter(bytes(word) for line in data.splitlines() for word in line.split() if not word.isascii())
    sample = data if wide else b" ".join(words)
    guess = chardet.detect(sample, max_bytes=len(sample), include_encodings=_CANDIDATES, compat_names=False)
    # A few accents fit many code pages, so Windows-1252 is assumed unless it garbles words or chardet is sure.
    garbled = sum(count for word, count in words.items() if _GARBLED.search(word.decode("cp1252", "replace")))
    western = garbled <= words.total() / 20
    enough = wide or sum(byte > 127 for byte in sample) >= 12
    if guess["encoding"] and enough and guess["confidence"] >= (0.25 if western else 0.12):
        return guess["encoding"]
    if western and not wide:
        return "cp1252"
    hint = f" (perhaps it is {guess['encoding']})" if guess["encoding"] else ""
    raise MootError(f"{file} is neither UTF-8 nor Windows-1252{hint}. To read it, {fix}.")


def _is_mostly_utf8(data: bytes | bytearray) -> bool:
    """A UTF-8 file with a few damaged bytes must be refused at their line, not read in a code page."""
    text = data.decode("utf-8", "replace")
    broken = text.count("\ufffd") - data.count("\ufffd".encode())
    return len(text) - len(text.encode("ascii", "ignore")) - broken >= broken
