"""A choice among lettered options, named by letter or by text. Several may be right."""

import re
from string import ascii_uppercase

from moot.grading.answers.kind import CHOOSING, ShortKind, golds
from moot.grading.answers.numerals import numeral_at, tidy, whole_numeral
from moot.grading.answers.phrases import asserted_phrases, dismissed, leading_phrase, words
from moot.grading.replies.characters import first_sentence, unstyled
from moot.grading.replies.stance import LEAD_IN, OR, WITHHELD, closing_sentences
from moot.grading.replies.statements import Statement
from moot.grading.results import RIGHT, WRONG, Ask, Grade
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors

_NOUN = r"(?i:(?:the )?(?:answer )?(?:options?|choices?|letter|answer)\b:? ?|选项)"
_LEAD_IN = re.compile(rf"{LEAD_IN}(?:both )?")
_LETTER = re.compile(
    rf"(?P<noun>{_NOUN})?[*_$\"']{{0,2}}(?P<open>[(\[{{<] ?)?(?P<letter>[A-Za-z])"
    r"(?![A-Za-z\d]|'[a-z]|[-.][A-Za-z]{1,2}\w|\.[a-z]\.|[+#^=])(?P<close> ?[)\]}>])?[*_$\"']{0,2}"
)
_WORD_FOLLOWS = re.compile(
    r" +(?!(?:because|since|as|and|or|is|which|for|with|but|given|based|due|here|seems"
    r"|(?:not|over|rather than|instead of) \(?[A-Z])\b)[^\W_]"
)
_OR = re.compile(OR, re.IGNORECASE)
_AND = re.compile(r" ?(?:,? ?(?:and|&|\+|和|与)|[,;])? ?")
_CLAUSE_FOLLOWS = re.compile(
    r" (?!because|since|as\b|are (?:both |all )?(?:correct|right|true)|and\b|or\b|only\b)[a-z]|不|错|是错"
)
_REASON = re.compile(r"(?:\Z|(?:because|since|as|which|is|given|due|for|based|with|but|so|it|this)\b)")
_MENTION = re.compile(
    rf"{_NOUN}\(?(?P<named>[A-Z])(?![A-Za-z\d])\)?|(?<![\w)])\((?P<bracketed>[A-Za-z])\)|(?<![^\s*])(?P<listed>[A-Z])\)"
    r"|(?<![A-Za-z\d_'°.(/-])(?P<bare>[A-Z])(?![A-Za-z\d_'+#)/-]|\.\w)"
)
_BEFORE_BARE = re.compile(
    r"(?:\A|\b(?:is|s|be|it|so|thus|therefore|hence|leaves|leaving|say|think|or|and|with|not|only|to|but|both"
    r"|either|between|are|[a-j]|shows|gives|suggests|definitely|probably|clearly|maybe|perhaps|actually)|是)\Z"
)
_VERDICT = re.compile(
    r"(?:is|are|seems|must be|would be|as) (?:the |my |both |all )?(?:only |most |likely )?(?:correct|right|best"
    r"|answer|accurate|appropriate)\b|(?:选 项 )?(?:是 )?正 确"
)
_CLOSING_LETTER = re.compile(r"(?:\A|\n|[.!:] )[ *]{0,4}\(([A-Za-z])\)[ *.]{0,4}\Z|(?<=[a-z]): ([A-Z])\.?\Z")
_LISTED = re.compile(r"^[-* ]{0,6}\(?([A-Z])[).:]", re.MULTILINE)


class Choice(ShortKind):
    marker = re.compile(
        rf"{CHOOSING}|(?:correct|right|best|final|my|appropriate|accurate|likely) (?:option|choice|letter|response"
        rf"|statement|one|pick)s?"
        r"[* ]{0,3}(?::|is\b|are\b|would be\b)|(?<![^\n*])(?:option|choice)\*{0,2}:|\A(?:final|correct):"
        r"|(?:故|应|所以|因此|我|\A)选择?(?!项)"
    )

    def instruction(self, question: Question) -> str:
        if question.several:
            return (
                "One or more options may be right. "
                'End your reply with a line "Answer: X", where X is the letters of all the right options, '
                "with commas between."
            )
        return 'End your reply with a line "Answer: X", where X is the letter of the right option.'

    def gold_problem(self, task: Task) -> str | None:
        count = len(task.question.choices)
        if not 2 <= count <= len(ascii_uppercase):
            return f"a choice needs from 2 to 26 options, and this has {count}"
        for gold in golds(task):
            if not _letters_of(gold) <= set(ascii_uppercase[:count]):
                return f"the gold answer {gold[:60]!r} is not among the options, A to {ascii_uppercase[count - 1]}"
            if len(_letters_of(gold)) > 1 and not task.question.several:
                return f"the gold answer {gold[:60]!r} names several options, but the question allows only one"
        return None

    def announced(self, statement: Statement, question: Question) -> str | None:
        bare = statement.span.removesuffix(".")
        if len(bare) == 1 and bare in _letters(question):
            return bare
        return _leading(statement.span, question)

    def unannounced(self, text: str, question: Question) -> str | None:
        text = re.sub(r"\AA: (?=\(?[A-Z]\W*\Z)", "", unstyled(text).strip())
        letters = _letters(question)
        closing = _CLOSING_LETTER.search(text[-16:] if len(text) < 16 else "x" + text[-16:])
        last = (closing[1] or closing[2]).upper() if closing else "?"
        if last in letters and len(set(re.findall(r"(?m)^\((\w)\)$", text[-40:]))) < 2:
            if closing and closing[2] and re.search(r"(?i)wrong|incorrect|not\b|rule|elimin", text[-40:]):
                return None
            return last
        lines = [line.lstrip("# ") for line in text.split("\n")]
        listing = len(set(_LISTED.findall(text))) > 1
        for line in dict.fromkeys((lines[-1].strip(), lines[0].strip())):
            if _only_an_answer(line, question, listing) and (answer := _leading(line[:600], question)) is not None:
                return answer
        said = [_lettered(sentence, question) for sentence in closing_sentences(text)]
        for sentence in said:
            if named := _named(sentence, question, verdict_only=True):
                return _one_answer(named, question)
        for sentence in said:
            if listing and _LISTED.match(sentence):
                return None
            named = _named(sentence, question, verdict_only=False)
            if not named and sentence in (said[0], said[-1]):
                named = {letters[place] for place in asserted_phrases(sentence, _wordy(question.choices[:26]))}
            if named:
                return WITHHELD if len(named) > 1 and " or " in sentence else _one_answer(named, question)
        return None

    async def score(self, answer: str, task: Task, ask: Ask | None, executors: Executors) -> Grade:
        return RIGHT if any(_letters_of(answer) == _letters_of(gold) for gold in golds(task)) else WRONG


def _letters(question: Question) -> str:
    return ascii_uppercase[: len(question.choices) or None]


def _letters_of(answer: str) -> set[str]:
    return {letter.strip() for letter in answer.upper().split(",")}


def _one_answer(letters: set[str], question: Question) -> str:
    return ",".join(sorted(letters)) if question.several or len(letters) == 1 else WITHHELD


def _wordy(choices: tuple[str, ...]) -> tuple[str, ...]:
    """The options, without those that would be found in any sentence."""
    return tuple("" if len(choice) == 1 and choice.isalpha() else choice for choice in choices)


def _lettered(sentence: str, question: Question) -> str:
    """The sentence with an option's letter in place of a text that could pass for another's, as "Vitamin A" can."""
    for letter, choice in sorted(zip(ascii_uppercase, question.choices, strict=False), key=lambda pair: -len(pair[1])):
        if len(choice) > 2 and choice in sentence and re.search(r" [A-Z]\b|\A[B-HJ-Z] ", choice):
            sentence = re.sub(rf"(?<!\w){re.escape(choice)}(?!\w)", f"({letter})", sentence)
    return sentence


def _only_an_answer(line: str, question: Question, listing: bool) -> bool:
    """Whether a line offers an option, as against discussing one or copying out the list."""
    if re.fullmatch(r"\W{0,3}(?i:option )?[A-Za-z](?:(?:\W{1,4}| and | or )[A-Z]){0,9}\W{0,3}", line):
        return True
    if question.several and re.fullmatch(r"[A-Z]{2,10}\W?", line):
        return True
    if listing:
        return False
    if lettered := re.match(r"\(?[A-Za-z](?:\)|[.:,] | - | (?=because\b|since\b))", line):
        return not dismissed("", words(line[lettered.end() : 200]))
    phrase = leading_phrase(first_sentence(line[:600]), question.choices)
    return phrase is not None and not phrase[1]


def _leading(line: str, question: Question) -> str | None:
    """The option or options with which a line begins."""
    line = re.sub(r"\\[()\[\] ]|\A\W{0,3}\(X\)(?= ?\S)", " ", unstyled(line))
    lead_in = _LEAD_IN.match(line)
    line = line[lead_in.end() if lead_in else 0 :]
    letters = _letters(question)
    together = re.match(r"\(?([A-Z]{2,10})\b", line) if question.several else None
    if together and set(together[1]) <= set(letters) and len(set(together[1])) == len(together[1]):
        return _one_answer(set(together[1]), question)
    first = _option_at(line, question)
    if first is None:
        return None
    letter, rest = first
    chosen = {letter}
    while rest:
        alternative = _OR.match(rest)
        link = alternative or _AND.match(rest)
        further = _option_at(rest[link.end() :], question) if link and (link.end() or rest[0] == "(") else None
        if link is None or further is None or (not alternative and _CLAUSE_FOLLOWS.match(further[1])):
            break
        if alternative and further[0] != letter:
            return WITHHELD
        if not link.group().strip() and not question.several and further[1].strip(" ."):
            break
        chosen.add(further[0])
        rest = further[1]
    return _one_answer(chosen, question) if chosen <= set(letters) else WITHHELD


def _option_at(text: str, question: Question) -> tuple[str, str] | None:
    """The letter of the option that starts here, and the text after its name."""
    choices = question.choices[:26]
    found = _LETTER.match(text)
    if found is None:
        return _by_text(text, choices)
    letter, rest = found["letter"].upper(), text[found.end() :]
    if not (found["close"] or found["noun"]) and rest.strip(" ."):
        # "B cells" and "I and II only" may be an option's text; "A gas" and "I think" are only words.
        phrase = _by_text(text, _wordy(choices))
        if phrase is not None:
            return phrase
    place = ascii_uppercase.index(letter)
    own_text = re.match(r"[ .:,-]{0,3}\(?", rest)
    start = own_text.end() if own_text else 0
    if (
        place < len(choices)
        and (option := choices[place].rstrip(". ").lower())
        and rest[start:].lower().startswith(option)
    ):
        return letter, rest[start + len(option) :].removeprefix(")")
    is_word = letter in "AI" or found["letter"].islower()
    if is_word and not (found["close"] or (found["noun"] and found["letter"].isupper())) and _WORD_FOLLOWS.match(rest):
        return None
    if letter not in _letters(question):
        # X is the instruction's own placeholder. Another letter is an option that does not exist.
        return _by_text(text, choices) or (None if letter in "XN" or found["letter"].islower() else (letter, ""))
    return letter, rest


def _by_text(text: str, choices: tuple[str, ...]) -> tuple[str, str] | None:
    for piece in (text, first_sentence(text), re.split(r"[,;(—]\D| - ", text)[0]):
        phrase = leading_phrase(piece, choices)
        if phrase is None:
            continue
        place, rest = phrase
        if link := re.match(r"(?:or|and) ", rest):
            return (
                (ascii_uppercase[place], f" {rest}")
                if leading_phrase(rest[link.end() :], choices) or rest[:2] == "or"
                else None
            )
        if _REASON.match(rest) and not dismissed("", rest):
            after = text[len(piece) :]
            return ascii_uppercase[place], after if after[:1] == "," or _OR.match(after) else ""
    said = numeral_at(tidied := tidy(text))
    if said is None or said.value is None:
        return None
    places = [
        place
        for place, choice in enumerate(choices)
        if (option := whole_numeral(choice)) and option.value == said.value
    ]
    return (ascii_uppercase[places[0]], tidied[said.end :]) if len(places) == 1 else None


def _named(sentence: str, question: Question, *, verdict_only: bool) -> set[str]:
    """The letters that a sentence puts forward; with `verdict_only`, those that it calls correct."""
    named: set[str] = set()
    pending: set[str] = set()
    for mention in _MENTION.finditer(sentence):
        letter = mention[mention.lastgroup or 0].upper()
        if letter not in _letters(question):
            continue
        before = words(sentence[max(0, mention.start() - 40) : mention.start()])
        rest = sentence[mention.end() : mention.end() + 200]
        after = words(rest)
        if question.choices:
            after = after.removeprefix(words(question.choices[ascii_uppercase.index(letter)])).lstrip()
        verdict = _VERDICT.match(after)
        if mention["bare"] and not verdict:
            if not _BEFORE_BARE.search(before) or (letter in "AI" and _WORD_FOLLOWS.match(rest)):
                continue
            if not before and not re.match(r"\W*\Z|,| or | and ", rest):
                continue
        pending.add(letter)
        if re.match(r"(?:(?:and|or) )?(?:option )?[a-z]\b", after) and re.match(
            r",? (?:and |or )?(?:[Oo]ption )?\(?[A-Z]\b", rest
        ):
            if dismissed(before, ""):
                return named
            continue  # What is said of the last in a list is said of them all.
        if not dismissed(before, after) and (verdict or not verdict_only):
            named |= pending
        pending = set()
    return named
