"""The time and memory of `moot import` on many spans, beside a program that only parses the same file into memory.

python -m benchmarks.traces [SPANS]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.importing.traces.spans import sample_text

SAMPLES = ("genai-pydantic-ai", "langgraph-doubled", "genai-openai")
PARSE = "import json, sys; lines = [json.loads(line) for line in open(sys.argv[1])]"


def write_copies(name: str, file: Path, spans: int) -> int:
    """Write copies of a sample, a second apart, each with ids, a question and replies of its own. Return how many."""
    text = sample_text(name)
    copies = -(-spans // text.count('"spanId"'))
    with file.open("w") as out:
        for n in range(copies):
            copy = re.sub(r'(?<="traceId":")\w{8}', f"{n:08x}", text).replace("A1", f"A{n}").replace("call_", f"c{n}_")
            out.write(re.sub(r'(?<=UnixNano":")\d{10}', lambda seconds, n=n: str(int(seconds[0]) + n), copy))
    return copies


def measure(*arguments: object, out: Path) -> tuple[float, float]:
    """CPU seconds, and the peak memory in MB."""
    with out.open("w") as printed:
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=printed, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(spans: int) -> None:
    for name in SAMPLES:
        with tempfile.TemporaryDirectory() as temporary:
            file, out = Path(temporary, "spans.jsonl"), Path(temporary, "out.json")
            copies = write_copies(name, file, spans)
            plain = measure("-c", PARSE, file, out=out)
            ours = measure("-m", "moot", "import", file, "--json", "--out", Path(temporary, "week.moot"), out=out)
            traces = json.loads(out.read_text())["traces"]
            print(
                f"{name}: {traces['spans']:,} spans, {file.stat().st_size >> 20:,} MB, {copies:,} copies, "
                f"{traces['requests']:,} requests, {traces['spend']['calls']:,} calls. {ours[0]:.0f} s and "
                f"{ours[1]:.0f} MB: {ours[0] / plain[0]:.1f} and {ours[1] / plain[1]:.2f} times those of parsing."
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
