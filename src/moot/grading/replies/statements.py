"""Finding where a reply explicitly states an answer: `Answer:`, "the answer is", a LaTeX box and the like."""

import re

from msgspec import Struct

from moot.grading.replies.normalise import SENTENCE_END, lowercase

_STYLE = r"[*_`\"'}$ ]{0,5}"
_QUALIFIER = (
    r"(?: (?:to|for) (?:the|this|that|your|our)(?: (?!is\b)[a-z]{2,14}){1,3}| to \"[^\"\n]{1,120}\")?"
    r"(?: here| now| still| then| therefore| thus| overall| choice| option| letter|, (?:then|therefore|however),)?"
)
_IS = (
    r"(?:is|are|remains|stays|becomes|equals|comes (?:out )?to"
    r"|(?:should|must|would|will|has to|seems to|appears to) be)\b"
)
_MARKER = re.compile(
    rf"(?:answers?|\bans(?=:))(?: ?\([^()\n]{{1,20}}\))?{_QUALIFIER}{_STYLE}"
    rf"(?:(?P<label>:|=>?|->|→|—|-(?= )|\|(?=[^|\n]{{1,80}}\| ?(?:\n(?!\| ?:?-)|\Z))|(?=\n))|{_IS}|(?P<tag>>)"
    rf"|(?<=my answer )(?:of|as|(?:from \S{{1,20}} )?to)\b)"
    r"|答案(?:应该|应当|应|就)?[* ]{0,3}(?:是|为|為|选|:|\])|(?:答え|正解|回答|解答|答|정답)[* ]{0,3}(?:は|:|은)"
    r"|(?:respuesta|réponse|antwort|resposta|risposta|ответ)(?: finale?| correcta| correcte)?[* ]{0,3}"
    r"(?::|(?:es|est|ist|lautet|é|è)\b)"
    r"|(?:antwoord|odpowiedź|cevap|jawaban|jibu|đáp án|svar|คำตอบ|উত্তর|उत्तर|సమాధానం|الجواب|الإجابة)[* ]{0,3}:"
    r"|#### ?(?P<hashes>(?=[^#\s]))"
)
_BOX = re.compile(r"\\(?:boxed|fbox|framebox)\b ?")
_BRACE = re.compile(r"\\[{}\\]|[{}]")
_BETWEEN_BOXES = re.compile(
    r"(?:[\s$]|\\[()\[\] ,;]|\\q?quad){0,12}(?:[a-z]{2,12}(?=,? or))?(?P<comma>,)? ?(?:\\text\{ ?)?(?P<word>or|and)?"
    r"(?: maybe| possibly| perhaps)?(?: ?\})?(?:[\s$]|\\[()\[\] ,;]|\\q?quad){0,12}(?P<name>[a-z] ?= ?)?"
)
_AFTER_BOX = re.compile(r"(?:\$|\\\))? ?(?:\\text\{ ?)?(thousand|million|billion|trillion|\\?%)")
_GAP = re.compile(r"(?:[\s:]|[*_]{1,3}(?=[\s:])|- (?=\D)|(?<=\n)- |```[a-z]{0,9}\n){0,24}")
_DISPLAY = re.compile(r"\\\[.{0,600}?\\\]|\$\$.{0,600}?\$\$", re.DOTALL)
_ALTERNATIVE = re.compile(r"(?:\s{0,4}or\b|(?<= or)\n)[^\n]{0,80}")
_HEADING_TEXT = re.compile(r"\d{1,3}[.):] \S|.{0,80}?[a-z]{2} [a-z]{2}|step\b|part\b")
_NOT_STATING = re.compile(
    r"(?:\b(?:if|whether|unless|suppose|assume|assuming|doubt|not think|n't think|not believe|n't believe|not sure"
    r"|not that|(?:claim|idea|suggestion|view|belief|assertion) that)"
    r"(?: that)? (?:the |my |our |this )?(?:final |correct |right )?|\b(?:wrong|incorrect|tempting|naive|common|no"
    r"|other|possible|example|sample|each|whose|which) |\b(?:format|form|line)(?: of)?:? [\"'`]?)\Z"
)
_TENTATIVE = re.compile(
    r"\b(?:if|had (?:i|we|he|she|it|they)|maybe|perhaps|otherwise|without|unless|intermediate|partial|equivalently"
    r"|in other words"
    r"|alternatively|so far|for (?:part|step))\b|\b(?:this|that) \Z"
    r"|^\W*(?:in|as an?) (?!the |this |total|conclusion|summary|short)[a-z]+,"
)
_CONDITION = re.compile(r"\b(?:if|only when|unless)\b")
_CALLED_WRONG = re.compile(r"[$\"*)\\]{0,3},? (?:which |but that |that )?(?:is|was) (?:wrong|incorrect|a mistake)")
_APPROXIMATE = re.compile(r"[* ]{0,3}(?:approximately|about|roughly|around|≈)")
_FINISHED = re.compile(r"\n|。|[.!] +\S| Answer:|(?:[^\d\s.][.!]|\)|\w\*\*|\w\",?)\s*\Z")
_DECORATION = re.compile(r"(?:[\W_]|\\text(?:bf)?)*")
_MAX_SPAN = 600
_MAX_BOX = 2000


class AnswerStatement(Struct, frozen=True, gc=False):
    start: int
    """Where the marker, such as `Answer:`, begins."""
    answer_start: int
    """Where the answer itself begins."""
    span: str
    """The box's content, or else the rest of the line."""
    firm: bool
    """False for a guess, a supposition or a rounded restatement, which counts only if nothing is said firmly."""
    complete: bool = True
    """False if the text ends where the answer might have gone on."""
    boxed: bool = False
    labelled: bool = False
    """True after a heading such as `Answer:`, where the span may be a whole sentence that contains the answer."""


def find_statements(text: str, kind_marker: re.Pattern[str] | None = None) -> list[AnswerStatement]:
    """All the answer statements in the text, in order. `kind_marker` matches further markers, in lower case."""
    lower = lowercase(text)
    markers = [*_MARKER.finditer(lower), *(kind_marker.finditer(lower) if kind_marker else ())]
    results = [statement for marker in markers if (statement := _statement_after(marker, text))]
    if "box" in lower:
        results += _boxed_statements(text, lower)
    return sorted(results, key=lambda statement: statement.answer_start + statement.boxed)


def sentence_before(lower: str, start: int) -> str:
    """The part of the current sentence that comes before `start`."""
    return SENTENCE_END.split(lower[max(0, start - 160) : start] + " x")[-1][:-2] if start else ""


def _statement_after(marker: re.Match[str], text: str) -> AnswerStatement | None:
    lower, style = marker.string, marker.lastgroup
    before = sentence_before(lower, marker.start())
    if before and (_NOT_STATING.search(before[-48:]) or (style == "tag" and not before.endswith(("<", "<final_")))):
        return None
    heading = style == "label" and (bool(_DECORATION.fullmatch(before)) or before.endswith(("final ", "final_", "my ")))
    if style == "label" and not heading and marker["label"] == "":
        return None
    start = gap.end() if (gap := _GAP.match(lower, marker.end())) else marker.end()
    display = _DISPLAY.match(text, start)
    line_end = text.find("\n", start, start + _MAX_SPAN)
    end = display.end() if display else line_end if line_end >= 0 else min(len(text), start + _MAX_SPAN)
    span = text[start:end]
    if style == "hashes" and (
        before.strip("# ")[-1:] == "#" or (_HEADING_TEXT.match(lower, start, end) and text[end : end + 9].strip())
    ):
        return None
    if "\n" in text[marker.end() : start] and re.match(r"1[.)] +\S", span):
        span = ""  # A numbered list of steps.
    if marker.group().endswith("|"):
        span = span.partition("|")[0]  # A row of a table.
    if closing := (style == "tag" and re.search(r"</(?:final_)?answer>", lower[start : end + 16])):
        span = span[: closing.start()]
    elif alternative := _ALTERNATIVE.match(lower, end):
        span += " " + text[end : alternative.end()].strip()
    first_end = SENTENCE_END.search(span)
    if first_end and first_end.group().startswith("?") and not heading:
        return None
    sentence = lower[start : start + (first_end.start() if first_end else len(span))]
    firm = heading or not (
        ("final" not in before and (_TENTATIVE.search(before) or _CONDITION.search(sentence)))
        or _CALLED_WRONG.match(sentence, len(sentence.partition(" ")[0].rstrip(",")))
        or _APPROXIMATE.match(lower, start)
        or marker.group().endswith("would be")
    )
    complete = bool(closing or display or _FINISHED.search(text[start : end + 1]))
    return AnswerStatement(marker.start(), start, span, firm, complete, labelled=heading or style == "tag")


def _boxed_statements(text: str, lower: str) -> list[AnswerStatement]:
    openings = list(_BOX.finditer(lower))
    closings = _match_braces(text, openings[0].start()) if openings else {}
    boxes: list[AnswerStatement] = []
    last_end = 0
    for opening in openings:
        start = opening.end()
        if start in closings and closings[start] - start <= _MAX_BOX:
            span, end = text[start + 1 : closings[start]].strip(), closings[start] + 1
        elif bare := re.match(r"-?[\w.]{1,40}(?=[$\s])", text[start : start + 42]):
            span, end = bare.group(), start + bare.end()
        else:
            continue
        if scale := _AFTER_BOX.match(lower, end):
            span += " " + scale[1]
        before = sentence_before(lower, opening.start())
        link = _BETWEEN_BOXES.fullmatch(lower, last_end, opening.start()) if boxes and last_end <= start else None
        if link and (link["word"] or link["comma"]) and boxes[-1].span != span and len(boxes[-1].span) < _MAX_BOX:
            # Boxes side by side are one answer: a hedge if joined by "or", unless they are an equation's roots.
            earlier = boxes.pop()
            span = earlier.span + (" or " if link["word"] == "or" and not link["name"] else ", ") + span
            boxes.append(AnswerStatement(earlier.start, start, span, earlier.firm, boxed=True))
        else:
            hypothetical = "otherwise" in before or ("would" in before and re.search(r"\b(?:if|had)\b", before))
            firm = not (hypothetical or _CALLED_WRONG.match(lower, end))
            boxes.append(AnswerStatement(opening.start(), start, span, firm, boxed=True))
        last_end = end
    return boxes


def _match_braces(text: str, start: int) -> dict[int, int]:
    """A map from each opening brace's position to its closing brace's. It takes one pass, even if many stay open."""
    closings, unclosed = {}, []
    for brace in _BRACE.finditer(text, start):
        if brace.group() == "{":
            unclosed.append(brace.start())
        elif brace.group() == "}" and unclosed:
            closings[unclosed.pop()] = brace.start()
    return closings
