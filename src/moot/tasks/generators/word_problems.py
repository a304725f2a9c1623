"""Stories about counting things, asked openly or with four options. Each level adds an event and larger numbers."""

from random import Random

from moot.records.question import Gold, Question, Task

_PEOPLE = (
    "Ana", "Ben", "Cleo", "Dan", "Eva", "Finn", "Gina", "Hugo", "Ivy", "Jon", "Kim", "Leo", "Mia", "Noor", "Omar",
    "Pia", "Raj", "Sam", "Tara", "Uma", "Vic", "Wes", "Yara", "Zoe",
)  # fmt: skip
_THINGS = (
    "apples", "pens", "books", "coins", "cards", "eggs", "shells", "stamps", "cookies", "marbles", "balloons", "cups",
    "stickers", "oranges", "pencils", "buttons",
)  # fmt: skip
_GAINS = ("{who} buys {count} more.", "{who} finds {count} more.", "{who} gets {count} more.")
_LOSSES = ("{who} gives away {count}.", "{who} loses {count}.", "{who} sells {count}.")
_LARGEST = {1: 20, 2: 40, 3: 90, 4: 400, 5: 3000}


def word_problem(random: Random, difficulty: int, position: int) -> Task:
    # The two families alternate, so that two worked examples show both.
    text, steps, total = _sum(random) if difficulty == 1 and position % 2 else _story(random, difficulty)
    return Task(Question(id="", kind="number", text=text), Gold(str(total), working=" ".join(steps)))


def multiple_choice(random: Random, difficulty: int, position: int) -> Task:
    text, steps, total = _story(random, difficulty)
    # Options are evenly spaced and the right one has any rank, so "pick the middle one" is no strategy.
    gap = random.choice([gap for gap in (1, 2, 3, 5, 10) if 3 * gap <= total] or [1])
    rank = random.randrange(min(4, total + 1))
    options = [total + (place - rank) * gap for place in range(4)]
    random.shuffle(options)
    return Task(
        Question(id="", kind="choice", text=text, choices=tuple(map(str, options))),
        Gold("ABCD"[options.index(total)], working=" ".join(steps)),
    )


def _sum(random: Random) -> tuple[str, list[str], int]:
    first, second = random.randint(5, 60), random.randint(2, 40)
    third = random.randint(2, min(30, first + second - 1))
    both, total = first + second, first + second - third
    steps = [f"{first} + {second} = {both}.", f"{both} - {third} = {total}."]
    return f"What is {first} + {second} - {third}?", steps, total


def _story(random: Random, difficulty: int) -> tuple[str, list[str], int]:
    """Return a problem, the steps that solve it, and its answer."""
    who, other = random.sample(_PEOPLE, 2)
    things, other_things = random.sample(_THINGS, 2)
    largest = _LARGEST[difficulty]
    if random.random() < 0.5:
        total = random.randint(5, largest)
        sentences, steps = [f"{who} has {total} {things}."], []
    else:
        boxes, each = random.randint(2, 4 + 2 * difficulty), random.randint(2, largest // 3 + 3)
        total = boxes * each
        sentences = [f"{who} has {boxes} boxes with {each} {things} in each box."]
        steps = [f"{boxes} * {each} = {total}."]
    while len(steps) <= difficulty:
        before, event = total, random.choice("+-" if difficulty < 3 else "+-*")
        if event == "*":
            bags, each = random.randint(2, 9), random.randint(2, largest // 4)
            total += bags * each
            sentences.append(f"{who} buys {bags} bags with {each} {things} in each bag.")
            steps.append(f"{before} + {bags} * {each} = {total}.")
        elif event == "-" and total > 3:
            count = random.randint(2, min(total - 1, largest))
            total -= count
            sentences.append(random.choice(_LOSSES).format(who=who, count=count))
            steps.append(f"{before} - {count} = {total}.")
        else:
            count = random.randint(2, largest)
            total += count
            sentences.append(random.choice(_GAINS).format(who=who, count=count))
            steps.append(f"{before} + {count} = {total}.")
    if difficulty >= 3:
        sentences.append(f"{other} has {random.randint(2, largest)} {other_things}.")
    return " ".join([*sentences, f"How many {things} does {who} have now?"]), steps, total
