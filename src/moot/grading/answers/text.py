"""Answers that are a short text, such as a name. The whole answer must match the gold or an alias."""

import re

from msgspec.structs import replace

from moot.grading.answers.kind import ShortKind, golds
from moot.grading.answers.number import numbers_match, scale_word
from moot.grading.answers.number_parser import NUMBER_WORDS, ParsedNumber, format_number, parse_number, parse_number_at
from moot.grading.answers.phrases import normalise_words
from moot.grading.replies.hedging import CONCLUDING, WITHHELD, closing_sentences, is_refusal
from moot.grading.replies.normalise import SENTENCE_END, normalise_characters, strip_markup
from moot.grading.replies.statements import AnswerStatement, find_statements
from moot.grading.results import RIGHT, WRONG, AskModel, Grade
from moot.records.question import AnswerForm, Question, Task
from moot.sandbox.executors import Executors

_LEAD_IN = re.compile(
    r"(?:(?:therefore|thus|still|indeed|clearly|definitely|probably|most likely|likely|simply|actually),? )*"
)
_EMPHASISED = re.compile(
    r"(?:the )?(?:\*\*(.+?)\*\*|\"(.+?)\"|\*([^*]+)\*|`(.+?)`|'([^']+)'|《(.+?)》)(?=\Z|[.,;:!。}]| [a-z(—-])"
)
_ABBREVIATION = re.compile(
    r"(?:\b[A-Z]|\b(?:Mrs?|Ms|Dr|St|Mt|Ft|Jr|Sr|Prof|Gen|Lt|Col|Capt|Rev|No|Vol|Bros|Inc|Co|vs?))\Z"
)
_OPENS_SENTENCE = re.compile(r" +(?:The|It|This|That|He|She|They|I|We|Its|His|Her|But|However|Sorry|Wait)\b")
_OPENS_REMARK = re.compile(r" +(?:Answer|Final|Done|Or|Not?|Sorry|Wait|Thanks?)\b")
_REASON = re.compile(
    r",? (?:because|since (?=the|it|he|she|they))\b|, (?:which|who|as|since|where|not|but|though|although|based"
    r"|according|I)\b|(?<![\d ]) ?— ?| ?— ?(?![\d ])| - (?=[a-z])|; |です|である|, (?:不是|而不是|因为)"
)
_HEDGE = re.compile(
    r"\A(?i:either) .+ or |\S,? \(?or \S|\S, (?:maybe|perhaps|possibly) |/.+, not sure"
    r"|\. Or (?:maybe|perhaps|possibly)|或|还是|または"
)
_DOUBT = re.compile(r"\b(?:[Ee]ither|maybe|perhaps|possibly|not sure)\b")
_COMMENT = re.compile(
    r"(?:not|correct|incorrect|right|wrong|based|found|given|supported|as follows|in the|that (?:the|it)|something)\b"
)
_PLACEHOLDER = re.compile(r"<[^<>]*\w[^<>]*>|\[[^\[\]]*answer[^\[\]]*\]|X\"?,? where .*|X\".*")
_COPULA = re.compile(
    r"(?:(?:So|Therefore|Thus|Hence|I think|I believe),? )?(?:(?:[Tt]he|[Ii]ts|[Hh]is|[Hh]er) .{2,100}?|[Ii]t"
    r"|[Tt]hat)(?: is| was|'s(?<=t's)) (.+)[.!]"
)
_SUBJECT = re.compile(r"(?!(?:The|It|This|That|There|He|She)\b)((?:[A-Z][\w.'-]{0,30} ){1,5})(?:is|was) (?:the|an?) .+")
_ALONE_FIRST = re.compile(r"\s{0,8}((?:[^\s.:!?#,]{1,30} ){0,3}[^\s.:!?#,]{1,30})\n\n")
_ASIDE = re.compile(r"(?<=[\w.!?+#%\"']) \([^()]*\)\Z")
_ENCLOSED = re.compile(r"\(([^\W\d][^(),]*)\)|\[([^\W\d][^\[\],]*)\]|\*(\w[^*]*)\*|\$([^$]+)\$|\\\((.+)\\\)")
_WRAPPED_SYMBOLS = re.compile(r"(\*\*|`+|\"|')(.+)\1")
_REST_OF_TITLE = re.compile(r"(?: +(?:[A-Z\d&]\S*|an?|the|of|on|in|to|for|and|at|by|from|with))+(?<![.!])")
_QUOTED = re.compile(r"\"([^\"]*)\"|'([^']*)'")
_WORD = re.compile(r"[^\W_]")
_MAX_WORDS = 20


class TextKind(ShortKind):
    def instruction(self, question: Question) -> str:
        return 'End your reply with a line "Answer: X", where X is just the answer, in as few words as possible.'

    def format_answer(self, answer: str, question: Question) -> str:
        # Worked examples are part of a call's key, so this quotes all that any release has quoted.
        bare = answer.removesuffix(".")
        has_marks = "—" in answer or _first_sentence(answer).strip(" *_\"'$,:}").removesuffix(".") != bare
        needs_quotes = has_marks or _leading_answer(answer, replace(question, answer_forms=())) != bare
        return f'Answer: "{answer}"' if needs_quotes else f"Answer: {answer}"

    def from_statement(self, statement: AnswerStatement, question: Question) -> str | None:
        line = statement.span.strip()
        if not statement.labelled and not statement.boxed and _COMMENT.match(line) and not is_refusal(line):
            return None
        answer = _stated_answer(line, question)
        if not answer and statement.labelled and question.answer_forms and _form_of(line) in question.answer_forms:
            return line.removesuffix(".") or None
        return answer

    def from_prose(self, text: str, question: Question) -> str | None:
        last = next(closing_sentences(text), None)
        if last is None or "…" in last:
            return None
        if verdict := re.match(r"(?i)\s*(yes|no), ", text):
            return verdict[1]
        if (first_line := _ALONE_FIRST.match(text)) and last.rstrip().endswith(".") and not CONCLUDING.match(last):
            return _leading_answer(first_line[1], question)
        line = text.strip().rpartition("\n")[2]
        if line.rstrip("* ").endswith(":"):
            return None
        if len(bold := re.findall(r"\*\*([^*]{1,100})\*\*(?!:)", last)) == 1 and not bold[0].endswith(":"):
            return _leading_answer(bold[0], question)
        if copula := _COPULA.fullmatch(last.strip()):
            return _leading_answer(copula[1], question)
        if (subject := _SUBJECT.fullmatch(last.strip())) and subject[1].strip() not in question.text:
            return subject[1].strip()
        return _leading_answer(line, question) if len(line) < 600 and len(line.split()) <= _MAX_WORDS else None

    async def vote_key(self, answer: str, question: Question, executors: Executors) -> str:
        if "number" in question.answer_forms and (number := _bare_number(answer)) and number.value is not None:
            return format_number(number.value) + "%" * number.percent
        return text_key(_ASIDE.sub("", answer))

    async def score(self, answer: str, task: Task, ask: AskModel | None, executors: Executors) -> Grade:
        key, bare = text_key(answer), text_key(_ASIDE.sub("", answer))
        right = any(text_key(gold) in (key, bare) or text_key(_ASIDE.sub("", gold)) == key for gold in golds(task))
        if not right and "number" in task.question.answer_forms:
            number = parse_number(_ASIDE.sub("", answer), unit=scale_word(task.question))
            right = any(numbers_match(number, _bare_number(gold), task.gold.tolerance) for gold in golds(task))
        return RIGHT if right or _lists_every_gold(answer, task) else WRONG

    def form_of(self, gold: str, question: Question) -> AnswerForm | None:
        statements = find_statements(normalise_characters(f"Answer: {gold}"))
        line = statements[0].span.strip() if statements else ""
        return None if not line or _stated_answer(line, question) else _form_of(line)


def _bare_number(text: str) -> ParsedNumber | None:
    """The number, if no word follows it. "3 Idiots" is a title."""
    return None if re.search(r"[^\W\d]", text) else parse_number(text)


def _stated_answer(line: str, question: Question) -> str | None:
    if is_refusal(line):
        return WITHHELD
    return None if _PLACEHOLDER.fullmatch(line) else _leading_answer(line, question)


def _form_of(line: str) -> AnswerForm:
    """Why the line gives no answer."""
    if is_refusal(line):
        return "refusal"
    return "hedge" if _HEDGE.search(line) and not _DOUBT.search(line) else "other"


def _lists_every_gold(answer: str, task: Task) -> bool:
    """Whether the answer repeats a gold that is a list, whose items were loaded as alternatives."""
    items = [double or single for double, single in _QUOTED.findall(answer)]
    is_list = answer.startswith("[") and re.fullmatch(r"\[[ ,]*\]", _QUOTED.sub("", answer)) is not None
    return is_list and tuple(dict.fromkeys(items)) == golds(task)


def text_key(text: str) -> str:
    """The text without case, accents, a leading article, or punctuation that carries no meaning. Symbols count."""
    if not _WORD.search(text):
        return "".join(text.split())
    if enclosed := _ENCLOSED.fullmatch(strip_markup(text).strip()):
        text = enclosed[enclosed.lastindex or 0]
    # U.S.A. is USA, and O'Neil is ONeil.
    text = re.sub(r"(?<=\b[^\W\d])\. ?(?=[^\W\d]\b)|(?<=\w)['’](?=\w)", "", text)
    # The slash in AC/DC only joins words. That in a/b divides.
    text = re.sub(r"(?<=[^\W\d]{2}) ?/ ?(?=[^\W\d]{2})", " ", text)
    key = re.sub(r"\A(?:the|an?) (?=\w)", "", normalise_words(text, symbols=True))
    if NUMBER_WORDS.fullmatch(key) and (number := parse_number_at(key)) and number.value is not None:
        return format_number(number.value)
    return key or text.strip()


def _leading_answer(line: str, question: Question) -> str | None:
    """The answer that the line begins with, without the reasons that follow it."""
    line = _LEAD_IN.sub("", line, count=1)
    if not _WORD.search(line):
        return _symbols(line)
    emphasis = _EMPHASISED.match(line)
    if emphasis and not re.match(r",? (?:or|and) |, [*\"A-Z]", line[emphasis.end() :]):
        line = emphasis[emphasis.lastindex or 0]
        if not emphasis[1]:
            return strip_markup(line).strip()  # A title in quotes or italics is one answer, whatever its words.
    line = strip_markup(line)
    sentence = _REASON.split(line if _is_title(line) else _first_sentence(line))[0].removesuffix(".")
    sentence = _without_wrapping(sentence) if _WORD.search(sentence) else sentence.strip()
    if is_refusal(sentence):
        return WITHHELD
    in_evidence = any(sentence in document.text or sentence == document.title for document in question.evidence)
    may_be_title = in_evidence or ("hedge" in question.answer_forms and not _DOUBT.search(sentence))
    if (_HEDGE.search(sentence) and not may_be_title) or re.match(r"\. Or\b", line[len(sentence) :]):
        return WITHHELD
    return sentence or None


def _symbols(line: str) -> str | None:
    """An answer that has no words, without the markup around it. Markup or a full stop alone is no answer."""
    line = line.strip().removesuffix(".").strip()
    if wrapped := _WRAPPED_SYMBOLS.fullmatch(line):
        return wrapped[2].strip() or None
    return None if re.fullmatch(r"\*\*+|`+|[.…\"' ]*|---+", line) else line


def _without_wrapping(text: str) -> str:
    """The text without quotes, emphasis, or the end of a LaTeX or JSON group. The signs in `$5` and `A*` stay."""
    text = text.strip(" _\"',:")
    if text.count("}") > text.count("{") and not text.endswith(" }"):
        text = text.rstrip("}$ \"'")
    # These close what opened before the statement, as in "(the answer is Oslo)".
    for opening, closing in ("()", "**"):
        if opening not in text[:-1] and text.endswith(closing) and text[-3:-1].isalpha() and len(text) > 2:
            text = text[:-1]
    for mark in "*$":
        if text.startswith(mark) and text.endswith(mark):
            text = text.strip(mark + " ")
    return text.removeprefix("* ").strip(" _\"',:").removesuffix(".")


def _is_title(line: str) -> bool:
    """Whether what follows the line's first stop is the rest of a name or a title, and no sentence."""
    end = SENTENCE_END.search(line)
    return bool(end and _REST_OF_TITLE.fullmatch(line, end.end()) and not _OPENS_REMARK.match(line, end.end()))


def _first_sentence(line: str) -> str:
    for end in SENTENCE_END.finditer(line):
        abbreviated = line[end.start()] == "." and _ABBREVIATION.search(line[max(0, end.start() - 6) : end.start()])
        if not abbreviated or _OPENS_SENTENCE.match(line, end.end()):
            return line[: end.start()]
    return line
