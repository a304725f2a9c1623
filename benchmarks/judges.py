"""How often a study of preference tasks names a winner, with fair judges and with biased ones.

    python -m benchmarks.judges [--studies 40] [--first 0]

Each study runs through the whole pipeline, on simulated writers whose answers have a known quality.
"""

import argparse
import tempfile
from collections import Counter

import moot
from tests.support.writers import Judge, Writer, writing_study

TASKS = 80
WORLDS = {
    "Equal; a fair judge": (Writer(), Judge()),
    "Equal; the judge takes the first answer on 30% of pairs": (Writer(), Judge(position=0.3)),
    "Equal; it always takes the first": (Writer(), Judge(position=1)),
    "Equal, the team 2.5 times as long; it takes the longer on 25% of pairs": (Writer(0, 60), Judge(length=0.25)),
    "Equal, the team 1.3 times as long; it takes the longer on 60%": (Writer(0, 12), Judge(length=0.6)),
    "Equal, the team 2.5 times as long; it always takes the longer": (Writer(0, 60), Judge(length=1)),
    "The team better; a fair judge": (Writer(1.2), Judge()),
    "The team better, and 2.5 times as long; a fair judge": (Writer(1.2, 60), Judge()),
}
VERDICTS = ("team wins", "baseline wins", "equivalent", "inconclusive", "not comparable")


def verdict(writer: Writer, judge: Judge, seed: int) -> str:
    study = writing_study(writer, judge, tasks=TASKS, baselines=["vote"], seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        return moot.run(study, out=folder).comparisons[0].verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=40)
    parser.add_argument("--first", type=int, default=0, help="The first seed.")
    given = parser.parse_args()
    print(f"| World | {' | '.join(VERDICTS)} |\n|---|{'--:|' * len(VERDICTS)}")
    for name, world in WORLDS.items():
        counts = Counter(verdict(*world, seed) for seed in range(given.first, given.first + given.studies))
        print(f"| {name} | {' | '.join(str(counts[each]) for each in VERDICTS)} |", flush=True)


if __name__ == "__main__":
    main()
