"""Questions whose answer takes a chain of one-sentence documents about invented people and places.

Every distractor belongs to a complete rival chain, so no single document, and no count of mentions, shows the answer.
"""

from random import Random

from moot.records.question import Document, Gold, Question, Task

# Each link: its sentence, the phrase that names its far end, and how a question asks for that end.
_LINKS = (
    ("{} works for {}.", "the company that {} works for", "Which company does {} work for?"),
    ("{} is based in {}.", "the town where {} is based", "In which town is {} based?"),
    ("{} lies on the river {}.", "the river that {} lies on", "On which river does {} lie?"),
    ("The river {} flows into Lake {}.", "the lake that {} flows into", "Into which lake does {} flow?"),
    ("Lake {} is in the province of {}.", "the province that holds {}", "In which province is {}?"),
)
_HOPS_AND_CHAINS = {1: (2, 2), 2: (2, 4), 3: (3, 4), 4: (4, 5), 5: (5, 8)}
# Other ways to name the end of a chain, by its number of hops.
_ALIASES = {2: ("town of {}",), 3: ("river {}", "{} river"), 4: ("Lake {}",), 5: ("province of {}", "{} province")}
_OPENINGS = (
    "Bal", "Cor", "Dal", "Fen", "Gar", "Hol", "Jor", "Kel", "Lor", "Mar", "Nor", "Pel", "Ros", "Sel", "Tor", "Val",
)  # fmt: skip
_MIDDLES = ("a", "e", "i", "o", "u")
_ENDINGS = ("bin", "dor", "fax", "gan", "lis", "mon", "nek", "pol", "rin", "sk", "th", "vet")


def invent_names(random: Random, count: int) -> list[str]:
    names: dict[str, None] = {}
    while len(names) < count:
        names[random.choice(_OPENINGS) + random.choice(_MIDDLES) + random.choice(_ENDINGS)] = None
    return list(names)


def multi_hop(random: Random, difficulty: int, position: int) -> Task:
    hops, chain_count = _HOPS_AND_CHAINS[difficulty]
    names = invent_names(random, (hops + 1) * chain_count)
    chains = [names[start::chain_count] for start in range(chain_count)]
    sentences = [_LINKS[hop][0].format(chain[hop], chain[hop + 1]) for chain in chains for hop in range(hops)]
    needed = sentences[:hops]
    random.shuffle(sentences)
    documents = tuple(Document(f"d{number}", text) for number, text in enumerate(sentences, 1))
    subject = chains[0][0]
    for _, phrase, _ in _LINKS[: hops - 1]:
        subject = phrase.format(subject)
    supporting = tuple(document.id for document in documents if document.text in needed)
    aliases = tuple(form.format(chains[0][-1]) for form in _ALIASES[hops])
    return Task(
        Question(id="", kind="text", text=_LINKS[hops - 1][2].format(subject), evidence=documents),
        Gold(chains[0][-1], aliases=aliases, supporting=supporting, working=" ".join(needed)),
    )
