"""Hidden profiles, after Stasser and Titus (1985): what everyone knows favours a wrong option.

The wrong option leads for any agent that holds one private report. The right one leads only with all of them.
"""

from random import Random

from moot.records.question import Document, Gold, Question, Task
from moot.tasks.generators.multi_hop import invent_names

_PROJECTS = ("clinic", "school", "depot", "library", "bakery", "workshop")
_CHECKS = (
    "drainage", "noise", "parking", "soil", "flood", "lighting", "water", "power", "access", "cost", "safety", "zoning",
)  # fmt: skip
_QUESTION = (
    "A council must choose a site for a new {}. A site gains a point for each check that it passed, and loses a point "
    "for each that it failed. Counting every report, whoever holds it, which site has the most points?"
)


def hidden_profile(random: Random, difficulty: int, position: int) -> Task:
    private_count = difficulty + 2
    right, decoy, other = sites = invent_names(random, 3)
    checks = {site: random.sample(_CHECKS, len(_CHECKS)) for site in sites}

    def report(site: str, passed: bool) -> str:
        return f"{site} {'passed' if passed else 'failed'} the {checks[site].pop()} check."

    # The decoy starts one point short of what the private reports take from its lead.
    shared = [report(decoy, True) for _ in range(private_count - 1)]
    shared += [report(site, passed) for site in (right, other) for passed in (True, False)]
    in_favour = random.randint(1, private_count - 1)
    private = [report(right, True) if n < in_favour else report(decoy, False) for n in range(private_count)]
    texts = random.sample(shared + private, len(shared) + len(private))
    documents = tuple(Document(f"d{number}", text, private=text in private) for number, text in enumerate(texts, 1))
    options = tuple(random.sample(sites, len(sites)))
    text = _QUESTION.format(random.choice(_PROJECTS))
    return Task(
        Question(id="", kind="choice", text=text, choices=options, evidence=documents),
        Gold(
            chr(65 + options.index(right)),
            supporting=tuple(document.id for document in documents if document.private),
            working=f"The points are {in_favour} for {right}, {in_favour - 1} for {decoy} and 0 for {other}.",
        ),
    )
