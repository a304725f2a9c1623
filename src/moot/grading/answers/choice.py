"""Multiple-choice answers. A reply may name an option by its letter or its text, and several may be right."""

import re
from string import ascii_uppercase

from moot.grading.answers.kind import CHOICE_VERB, ShortKind, golds
from moot.grading.answers.number_parser import clean_number_text, parse_number, parse_number_at
from moot.grading.answers.phrases import asserted_phrases, is_ruled_out, leading_phrase, normalise_words
from moot.grading.replies.hedging import LEAD_IN, OR, WITHHELD, closing_sentences, rejects_all
from moot.grading.replies.normalise import first_sentence, strip_markup
from moot.grading.replies.statements import AnswerStatement
from moot.grading.results import RIGHT, WRONG, AskModel, Grade
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors

_NOUN = r"(?i:(?:the )?(?:answer )?(?:options?|choices?|letter|answer)\b:? ?|选项)"
_LEAD_IN = re.compile(rf"{LEAD_IN}(?:both )?")
_LETTER = re.compile(
    rf"(?P<noun>{_NOUN})?[*_$\"']{{0,2}}(?P<open>[(\[{{<] ?)?(?P<letter>[A-Za-z])"
    r"(?![A-Za-z\d]|'[a-z]|[-.][A-Za-z]{1,2}\w|\.[a-z]\.|[+#^=])(?P<close> ?[)\]}>])?[*_$\"']{0,2}"
)
_NON_ENGLISH_AND = r"(?:et|und|sowie|y|e|en|och|og|i|ja|és|și|và|ve|dan|и|та|και|و|और|및)(?= \(?[A-Z]\b)"
_NON_ENGLISH_OR = (
    r"(?i:(?:und/)?oder|ou|o|oppure|eller|lub|albo|nebo|veya|ya da|atau|или|أو|یا|या|বা|หรือ|または|또는)"
    r"(?: (?:[a-z]{1,10}|Option))? ?(?=(?<![A-Za-z])\(?[A-Z]\b)"
)
_WORD_FOLLOWS = re.compile(
    rf" +(?!(?:{_NON_ENGLISH_AND}|because|since|as|and|or|is|which|for|with|but|given|based|due|here|seems"
    r"|(?:not|over|rather than|instead of) \(?[A-Z])\b)[^\W_]"
)
_OR = re.compile(rf"[ ,]{{0,2}}{_NON_ENGLISH_OR}|(?i:{OR})")
_AND = re.compile(rf" ?(?:,? ?(?:and|{_NON_ENGLISH_AND}|以及|および|[&+和与、と와과])|[,;])? ?")
_UNKNOWN_LINK = (
    r" ?(?!(?:not|over|is|as|rather|instead|but|and|only|unlike|beats)\b)[^\W\dA-Z_][^\s\dA-Z,;:(]{0,7}"
    r"(?: [^\W\dA-Z_][^\s\dA-Z]{0,9})? ?(?=\(?[A-Z](?:です|입니다)?\W*\Z)"
)
"""A word or two before a last letter. In another language they may mean "and", "or" or "not"."""
_UNCLEAR_LETTER = re.compile(rf"(?:{_UNKNOWN_LINK}| {_NON_ENGLISH_AND} )\(?([A-Z])")
_CLAUSE_FOLLOWS = re.compile(
    r" (?!because|since|as\b|are (?:both |all )?(?:correct|right|true)|and\b|or\b|only\b"
    rf"|{_NON_ENGLISH_AND}|{_NON_ENGLISH_OR}|{_UNKNOWN_LINK})[a-z]|不|错|是错"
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
_CLOSING_LETTER = re.compile(r"(?:\A|\n|[.!:] )[ *]{0,4}\(([A-Za-z])\)[ *.]{0,4}\Z|(?<=[^\W\dA-Z_]): ([A-Z])\.?\Z")
_LISTED = re.compile(r"^[-* ]{0,6}\(?([A-Z])[).:]", re.MULTILINE)


class ChoiceKind(ShortKind):
    marker = re.compile(
        rf"{CHOICE_VERB}|(?:correct|right|best|final|my|appropriate|accurate|likely) (?:option|choice|letter|response"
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
            if not _parse_letters(gold) <= set(ascii_uppercase[:count]):
                return f"the gold answer {gold[:60]!r} is not among the options, A to {ascii_uppercase[count - 1]}"
            if len(_parse_letters(gold)) > 1 and not task.question.several:
                return f"the gold answer {gold[:60]!r} names several options, but the question allows only one"
        return None

    def from_statement(self, statement: AnswerStatement, question: Question) -> str | None:
        bare = statement.span.removesuffix(".")
        if len(bare) == 1 and bare in _option_letters(question):
            return bare
        return _leading_options(statement.span, question)

    def from_prose(self, text: str, question: Question) -> str | None:
        text = re.sub(r"\AA: (?=\(?[A-Z]\W*\Z)", "", strip_markup(text).strip())
        letters = _option_letters(question)
        closing = _CLOSING_LETTER.search(text[-16:] if len(text) < 16 else "x" + text[-16:])
        last = (closing[1] or closing[2]).upper() if closing else "?"
        if last in letters and len(set(re.findall(r"(?m)^\((\w)\)$", text[-40:]))) < 2:
            if closing and closing[2] and re.search(r"(?i)wrong|incorrect|not\b|rule|elimin", text[-40:]):
                return None
            return last
        lines = [line.lstrip("# ") for line in text.split("\n")]
        lists_options = len(set(_LISTED.findall(text))) > 1
        for line in dict.fromkeys((lines[-1].strip(), lines[0].strip())):
            is_bare = _is_bare_answer(line, question, lists_options)
            if is_bare and (answer := _leading_options(line[:600], question)) is not None:
                return answer
        sentences = [_texts_to_letters(sentence, question) for sentence in closing_sentences(text)]
        if sentences and rejects_all(sentences[0]) and not _names_option(sentences[0], question):
            return WITHHELD
        for sentence in sentences:
            if proposed := _proposed_letters(sentence, question, verdict_only=True):
                return _join_letters(proposed, question)
        for sentence in sentences:
            if lists_options and _LISTED.match(sentence):
                return None
            proposed = _proposed_letters(sentence, question, verdict_only=False)
            if not proposed and sentence in (sentences[0], sentences[-1]):
                indexes = asserted_phrases(sentence, _without_letters(question.choices[:26]))
                proposed = {letters[index] for index in indexes}
            if proposed:
                return WITHHELD if len(proposed) > 1 and " or " in sentence else _join_letters(proposed, question)
        return None

    async def score(self, answer: str, task: Task, ask: AskModel | None, executors: Executors) -> Grade:
        return RIGHT if any(_parse_letters(answer) == _parse_letters(gold) for gold in golds(task)) else WRONG


def _option_letters(question: Question) -> str:
    return ascii_uppercase[: len(question.choices) or None]


def _parse_letters(answer: str) -> set[str]:
    return {letter.strip() for letter in answer.upper().split(",")}


def _join_letters(letters: set[str], question: Question) -> str:
    return ",".join(sorted(letters)) if question.several or len(letters) == 1 else WITHHELD


def _without_letters(choices: tuple[str, ...]) -> tuple[str, ...]:
    """The options with any that is a single letter blanked, since it would be found in almost every sentence."""
    return tuple("" if len(choice) == 1 and choice.isalpha() else choice for choice in choices)


def _texts_to_letters(sentence: str, question: Question) -> str:
    """The sentence with an option's text replaced by its letter, where that text holds a letter ("Vitamin A")."""
    for letter, choice in sorted(zip(ascii_uppercase, question.choices, strict=False), key=lambda pair: -len(pair[1])):
        if len(choice) > 2 and choice in sentence and re.search(r" [A-Z]\b|\A[B-HJ-Z] ", choice):
            sentence = re.sub(rf"(?<!\w){re.escape(choice)}(?!\w)", f"({letter})", sentence)
    return sentence


def _is_bare_answer(line: str, question: Question, lists_options: bool) -> bool:
    """Whether the line just gives an option, and does not discuss one or copy out the list."""
    if re.fullmatch(r"\W{0,3}(?i:option )?[A-Za-z](?:(?:\W{1,4}| and | or )[A-Z]){0,9}\W{0,3}", line):
        return True
    if question.several and re.fullmatch(r"[A-Z]{2,10}\W?", line):
        return True
    if lists_options:
        return False
    if letter_prefix := re.match(r"\(?[A-Za-z](?:\)|[.:,] | - | (?=because\b|since\b))", line):
        return not is_ruled_out("", normalise_words(line[letter_prefix.end() : 200]))
    phrase = leading_phrase(first_sentence(line[:600]), question.choices)
    return phrase is not None and not phrase[1]


def _leading_options(line: str, question: Question) -> str | None:
    """The letters of the option or options that the line begins with."""
    line = re.sub(r"\\[()\[\] ]|\A\W{0,3}\(X\)(?= ?\S)", " ", strip_markup(line))
    line = _LEAD_IN.sub("", line, count=1)
    letters = _option_letters(question)
    joined = re.match(r"\(?([A-Z]{2,10})\b", line) if question.several else None
    if joined and set(joined[1]) <= set(letters) and len(set(joined[1])) == len(joined[1]):
        return _join_letters(set(joined[1]), question)
    first = _option_at(line, question)
    if first is None:
        return None
    letter, rest = first
    chosen = {letter}
    while rest:
        alternative = _OR.match(rest)
        link = alternative or _AND.match(rest)
        next_option = _option_at(rest[link.end() :], question) if link and (link.end() or rest[0] == "(") else None
        if link is None or next_option is None or (not alternative and _CLAUSE_FOLLOWS.match(next_option[1])):
            break
        if alternative and next_option[0] != letter:
            return WITHHELD
        if not link.group().strip() and not question.several and next_option[1].strip(" ."):
            break
        chosen.add(next_option[0])
        rest = next_option[1]
    if (unclear := _UNCLEAR_LETTER.match(rest)) and unclear[1] in set(letters) - chosen:
        return WITHHELD
    return _join_letters(chosen, question) if chosen <= set(letters) else WITHHELD


def _option_at(text: str, question: Question) -> tuple[str, str] | None:
    """The letter of the option that the text begins with, and the text that follows the option."""
    choices = question.choices[:26]
    match = _LETTER.match(text)
    if match is None:
        return _option_by_text(text, choices)
    letter, rest = match["letter"].upper(), text[match.end() :]
    if not (match["close"] or match["noun"]) and rest.strip(" ."):
        # "B cells" and "I and II only" may be an option's text; "A gas" and "I think" are only words.
        phrase = _option_by_text(text, _without_letters(choices))
        if phrase is not None:
            return phrase
    index = ascii_uppercase.index(letter)
    separator = re.match(r"[ .:,-]{0,3}\(?", rest)
    start = separator.end() if separator else 0
    option = choices[index].rstrip(". ").lower() if index < len(choices) else ""
    if option and rest[start:].lower().startswith(option):
        return letter, rest[start + len(option) :].removeprefix(")")
    is_word = letter in "AI" or match["letter"].islower()
    if is_word and not (match["close"] or (match["noun"] and match["letter"].isupper())) and _WORD_FOLLOWS.match(rest):
        return None
    if letter not in _option_letters(question):
        # X is the instruction's own placeholder. Another letter is an option that does not exist.
        return _option_by_text(text, choices) or (None if letter in "XN" or match["letter"].islower() else (letter, ""))
    return letter, rest


def _option_by_text(text: str, choices: tuple[str, ...]) -> tuple[str, str] | None:
    for piece in (text, first_sentence(text), re.split(r"[,;(—]\D| - ", text)[0]):
        phrase = leading_phrase(piece, choices)
        if phrase is None:
            continue
        index, rest = phrase
        if link := re.match(r"(?:or|and) ", rest):
            another_follows = leading_phrase(rest[link.end() :], choices) or rest[:2] == "or"
            return (ascii_uppercase[index], f" {rest}") if another_follows else None
        if _REASON.match(rest) and not is_ruled_out("", rest):
            after = text[len(piece) :]
            return ascii_uppercase[index], after if after[:1] == "," or _OR.match(after) else ""
    numeral = parse_number_at(cleaned := clean_number_text(text))
    if numeral is None or numeral.value is None:
        return None
    options = enumerate(map(parse_number, choices))
    indexes = [index for index, option in options if option and option.value == numeral.value]
    return (ascii_uppercase[indexes[0]], cleaned[numeral.end :]) if len(indexes) == 1 else None


def _names_option(sentence: str, question: Question) -> bool:
    """Whether the sentence proposes an option, by its letter or by its text."""
    by_text = asserted_phrases(sentence, _without_letters(question.choices[:26]))
    return bool(by_text or _proposed_letters(sentence, question, verdict_only=False))


def _proposed_letters(sentence: str, question: Question, *, verdict_only: bool) -> set[str]:
    """The letters that the sentence proposes. With `verdict_only`, only those that it calls correct."""
    proposed: set[str] = set()
    pending: set[str] = set()
    for mention in _MENTION.finditer(sentence):
        letter = mention[mention.lastgroup or 0].upper()
        if letter not in _option_letters(question):
            continue
        before = normalise_words(sentence[max(0, mention.start() - 40) : mention.start()])
        rest = sentence[mention.end() : mention.end() + 200]
        after = normalise_words(rest)
        if question.choices:
            after = after.removeprefix(normalise_words(question.choices[ascii_uppercase.index(letter)])).lstrip()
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
            if is_ruled_out(before, ""):
                return proposed
            continue  # What is said of the last in a list is said of them all.
        if not is_ruled_out(before, after) and (verdict or not verdict_only):
            proposed |= pending
        pending = set()
    return proposed
