"""Rewrites M3MAD-Bench's task files so that each question has a kind, and its options apart from its text.

python prepare.py M3MAD-Bench/datasets/data data
"""

import json
import random
import re
import sys
from pathlib import Path
from string import ascii_uppercase
from typing import Any

MATH = ("MATH", "GSM-Hard", "MathVista", "MathVision")
LETTER = re.compile(r"(?:The (?:correct )?answer is:? )?\(([A-Z])\)(?: .*)?|([A-Z])", re.DOTALL)
OPTIONS_IN_IMAGE = "Choose the correct answer from the image."
NUMBER = re.compile(r"-?\d+(\.\d+)?")


def split_options(query: str) -> tuple[str, list[str]]:
    """The text before the last line that starts with "(A)", and the options from there on."""
    text, found, rest = query.rpartition("\n(A) ")
    if not found:
        return query, []
    options = []
    for letter in ascii_uppercase[1:]:
        option, found, rest = rest.partition(f"\n({letter}) ")
        options.append(option.strip())
        if not found:
            break
    return text, options


def letter_of(item: dict[str, Any]) -> str | None:
    found = LETTER.fullmatch(str(item["gt"]).strip())
    return found and (found[1] or found[2])


def as_task(item: dict[str, Any], name: str, last_letter: str) -> dict[str, Any] | None:
    """The item as a row of a task file, or None if its answer cannot be graded by comparison."""
    gold, letter = str(item["gt"]).strip(), letter_of(item)
    text, options = split_options(item["query"])
    if letter and options:
        right = ascii_uppercase.index(letter)
        order = list(range(len(options)))
        if name.startswith("GPQA"):  # Its right option is always the first.
            random.Random(text).shuffle(order)
        answer = ascii_uppercase[order.index(right)]
        return {"question": text, "kind": "choice", "choices": [options[n] for n in order], "answer": answer}
    row = {"question": item["query"], "answer": gold}
    if OPTIONS_IN_IMAGE in item["query"]:
        choices = [f"Option {each}" for each in ascii_uppercase if each <= last_letter]
        return row | {"kind": "choice", "choices": choices, "answer": letter} if letter else None
    if name in MATH:
        return row | {"kind": "math"}
    if name == "MME-reasoning":
        return row | {"kind": "number"} if NUMBER.fullmatch(gold) else None
    return row | {"kind": "boolean" if gold.lower() in ("yes", "no") else "text"}


def main(source: Path, target: Path) -> None:
    if not (files := sorted(source.glob("*.json"))):
        sys.exit(f"There is no JSON file in {source}.")
    target.mkdir(exist_ok=True)
    for file in files:
        items = json.loads(file.read_text(encoding="utf-8"))
        last_letter = max(["D", *(letter_of(item) or "" for item in items if OPTIONS_IN_IMAGE in item["query"])])
        lines = []
        for number, item in enumerate(items, 1):
            if task := as_task(item, file.stem, last_letter):
                image = {"image": item["image_path"]} if "image_path" in item else {}
                lines.append(json.dumps({"id": f"{file.stem}-{number}", **task, **image}) + "\n")
        (target / f"{file.stem}.jsonl").write_text("".join(lines), encoding="utf-8")
        print(f"{file.stem}: kept {len(lines)} of {len(items)}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
