"""Removing the answers that a reply only reports: a peer's, or the speaker's own from an earlier round."""

import re

from moot.grading.replies.normalise import SENTENCE_END, lowercase

_ROLE = r"(?:agent|peer|debater|solver|assistant|panelist|participant|expert|reviewer|critic|colleague|teammate)"
_NUMBER = r" ?#?(?:\d{1,3}|(?<= )[a-z]|one|two|three|four|five)\b"
_WORK = r"(?:answer|solution|response|result|choice|conclusion|claim|calculation|reply)"
_NAME = rf"{_ROLE}s?(?: solution| response)?{_NUMBER}"
_PEER = (
    rf"(?:{_NAME}(?:(?:,| and|, and) (?:{_ROLE} )?(?:\d{{1,3}}|[a-z])\b){{0,4}}|(?:model|response|solution){_NUMBER}"
    rf"|(?:other|another|first|second|third|one|two|some|several|most|both|all|my|fellow) {_ROLE}s?"
    rf"|(?:other|another) (?:model|{_WORK})s?|the (?:agents|others|majority|affirmative|negative)(?: side)?|my opponent"
    r"|others|someone|(?:some|many)(?: people| students)?|one(?= might| could| may))"
)
_SAYS = (
    r"(?:sa(?:ys?|id)|claim(?:s|ed)?|wr(?:ote|ites?)|got|gets?|g[ai]ves?|answer(?:s|ed)|cho(?:se|oses?)|pick(?:s|ed)?"
    r"|select(?:s|ed)?|th(?:inks?|ought)|believe[sd]?|conclude[sd]?|argue[sd]?|suggest(?:s|ed)?|propose[sd]?"
    r"|f(?:ound|inds?)|state[sd]?|report(?:s|ed)?|insist(?:s|ed)?|calculate[sd]?|compute[sd]?|arrive[sd]?"
    r"|reach(?:es|ed)?|obtain(?:s|ed)?"
    r"|(?:went|goes|go) (?:with|for)|came up|prefer(?:s|red)?|vote[sd]|maintain(?:s|ed)?|favou?r(?:s|ed)?|boxed"
    r"|played|end(?:s|ed) (?:up )?with|ha[sd](?= \W{0,2}(?:\d|boxed)))\b"
)
_ADVERBS = r"(?: (?:\w{2,12}ly|also|both|all|still|has|have|had|might|may|could|would|now|instead|disagrees and)){0,2}"
_EARLIER = r"(?:previous|earlier|initial|original|first|old|prior|last)"
_REPORT = re.compile(
    rf"(?<![a-z])(?:(?:according to|unlike|per|(?:{_WORK}) (?:from|of|by|given by)) (?:the )?{_PEER}"
    rf"|{_PEER}(?:{_ADVERBS} {_SAYS}|(?:'s|'|s')? (?:final |proposed )?{_WORK}s?\b(?=:|,? \W{{0,2}}boxed"
    rf"| \(| \W{{0,2}}\d| \\boxed"
    rf"| (?:is|was|are|were|of|says?|states?|gives?|claims?|suggests?|concludes?)\b))"
    rf"|{_PEER}'s(?= \W{{0,2}}(?:\d|boxed))"
    r"|(?!question|problem|puzzle|riddle|task|today|exercise)[a-z]{2,14}'s (?:final )?answer(?= is| was)"
    r"|(?<!as )i (?:said|thought|wrote|claimed)(?= (?:that )?the answer)"
    rf"|(?:in {_PEER}'s (?:view|opinion)|for {_NAME}),?(?= the answer)"
    rf"|(?P<quotation>\"[^\"\n]{{1,200}}\",? (?:(?:says|said|writes|wrote|claims) {_PEER}|{_PEER} {_SAYS}(?=[.,])))"
    rf"|(?P<label>{_NAME}(?: ?\([^()\n]{{1,30}}\))?[*\]]{{0,2}}(?::| -| ?->| →))"
    rf"|(?:their|his|her|your) (?:final )?answers?\b(?= is| was| of|:)|(?:my|the) {_EARLIER} {_WORK}"
    rf"|(?:previously|earlier|initially|originally|at first|last round),? i (?:had )?{_SAYS}"
    rf"|i (?:had )?(?:previously|initially|originally|first) (?:said|thought|answered|chose|got|picked)"
    r"|(?<!\bi )(?<!\bwe )(?:says|said|claims|claimed|thinks|wrote|argues|argued|insists|believes)"
    r"(?:,|:| that)? [\"'*]{0,3}(?=(?:the |my )?(?:final |correct )?answer\b|\\boxed))"
    r"|(?:智能体|代理|其他人|他们)[ \da-z]{0,3}(?:认为|说|的答案|选)"
)
_HINTS = (
    *("agent", "peer", "debater", "solver", "assistant", "panelist", "participant", "expert", "reviewer", "critic"),
    *("colleague", "teammate", "model", "response", "solution", "other", "majority", "affirmative", "negative"),
    *("opponent", "some", "many", "one m", "one c", "their", "his ", "her ", "your", "previous", "earlier", "initial"),
    *("original", "first", "old ", "prior", "last", "say", "said", "claim", "thinks", "wrote", "argue", "insist"),
    *("believes", "'s ", "thought", "claimed", "智能体", "代理", "其他人", "他们"),
)
_CONTRAST = re.compile(
    r"\b(?:but|however|whereas|yet|while|although|though)\b|;|但|\b(?:i|my)\b(?= [a-z]|')"
    r"|, (?:so|therefore|thus|hence)\b"
    r"|\b(?:the|and the) (?:correct|right|actual|true) (?:answer|one|value|total)|\b(?:instead of|should be)\b"
    r"|\b(?:is|was|are|were) (?:wrong|incorrect|mistaken)\b"
)
_AGREES = re.compile(
    r"\b(?:(?:i|we) (?:\w+ly |also |now |do |still )?(?:agree|concur)|correctly|rightly|so do i|as do i"
    r"|(?:is|are|was|were|that's) (?:indeed |also )?(?:correct|right)\b|still (?:stands|holds)|stands? by|remains)"
)
_AGREEING_PREFIX = re.compile(
    r"(?:\b(?:as|like|with|confirm|maintain|keep|stand by|matches|matching)|\bstick to) (?:the |what )?\Z"
)
_RESERVATION = re.compile(r"\b(?:but|however|except|not|only|if|although|though)\b|n't")
_PEER_NAME = re.compile(_NAME)
_QUOTED_LINES = re.compile(r"(?:^ {0,3}>(?![=>]).*\n?)+", re.MULTILINE)
_HEADING = re.compile(rf"^[#* \[]{{0,8}}{_NAME}[*\] ]{{0,4}}$", re.MULTILINE)
_OPENS_BLOCK = re.compile(r"[^\n]{0,40}:[* ]{0,3}\n\s{0,8}|(?<=:)[* ]{0,3}\n\s{0,8}")
_OWN_LINE = re.compile(r"\n\s{0,4}\n|\n[*# ]{0,6}(?:i\b|my\b|but\b|however\b|that(?:'s| is)|this is|final answer)")
_QUOTE = re.compile(r"[:,]?(?: that)? ?[*_]{0,2}\"[^\"]{0,600}\"")
_MAX_REPORT_LENGTH = 600


def introduces_peer(line: str) -> bool:
    """Whether the line introduces someone else's words, as `Agent 2 wrote:` does."""
    lower = lowercase(line[-200:]).rstrip("* \n")
    return bool(_REPORT.search(lower) and not _AGREES.search(lower) if lower.endswith(":") else _HEADING.match(lower))


def strip_peer_quotes(text: str, *, whole_reply: bool = True) -> str:
    """The text with reported answers blanked out, unless the speaker agrees with them."""
    if ">" in text:
        text = _QUOTED_LINES.sub(_replace_block_quote, text)
    lower = lowercase(text)
    if not any(hint in lower for hint in _HINTS):
        return text
    reports = sorted([*_REPORT.finditer(lower), *_HEADING.finditer(lower)], key=re.Match.start)
    parts, position = [], 0
    for index, report in enumerate(reports):
        limit = reports[index + 1].start() if index + 1 < len(reports) else len(lower)
        end = _report_end(report, max(limit, report.end()))
        is_own_label = (
            len(reports) == 1
            and whole_reply
            and report.start() < 3
            and report.lastgroup == "label"
            and end >= len(lower.rstrip())
        )
        if end > position and not is_own_label and not _is_endorsed(report, end):
            parts += [text[position : report.start()], " … "]
            position = end
    return "".join([*parts, text[position:]])


def _replace_block_quote(block: re.Match[str]) -> str:
    """What replaces a block quote: a blank line, or its text if it is the speaker's own conclusion.

    A quote is taken as the speaker's own if it ends the reply, names no peer and follows no other answer.
    """
    text = block.string
    if block.end() == len(text):
        before = lowercase(text[: block.start()]).rstrip()
        earlier_answer = re.search(r"answer(?:[*: ]{1,5}| is )[\w($]|\\boxed", before)
        from_peer = introduces_peer(before.rpartition("\n")[2]) or _PEER_NAME.search(lowercase(block[0]))
        if not earlier_answer and not from_peer:
            return re.sub(r"(?m)^ {0,3}> ?", "", block.group())
    return "\n"


def _report_end(report: re.Match[str], limit: int) -> int:
    """The position at which the reported words end."""
    lower, start = report.string, report.end()
    if report.lastgroup == "quotation":
        return start
    if quote := _QUOTE.match(lower, start):
        return quote.end()
    limit = min(limit, start + _MAX_REPORT_LENGTH)
    if block := _OPENS_BLOCK.match(lower, start) or report.re is _HEADING:
        start = min(limit, start + 2 if block is True else block.end())
        own_line = _OWN_LINE.search(lower, start, limit)
        return own_line.start() if own_line else limit
    line_prefix = lower[max(0, report.start() - 6) : report.start()].rpartition("\n")[2]
    if report.lastgroup == "label" and not line_prefix.strip("-*#[ "):
        line_end = lower.find("\n", start, limit)
        return line_end if line_end >= 0 else limit
    sentence_end = SENTENCE_END.search(lower, start, limit)
    end = sentence_end.start() if sentence_end else limit
    contrast = _CONTRAST.search(lower, start, end)
    return contrast.start() if contrast else end


def _is_endorsed(report: re.Match[str], end: int) -> bool:
    lower = report.string
    before = SENTENCE_END.split(lower[max(0, report.start() - 60) : report.start()])[-1]
    if _AGREEING_PREFIX.search(before) and not re.search(r"disagree|\bnot\b|n't|unlike", before):
        return True
    if re.search(r"\b(?:correctly|rightly)\b", report.group()):
        return True
    rest, *following = SENTENCE_END.split(lower[report.end() : end + 160], 3)
    name = _PEER_NAME.match(report.group())
    for distance, sentence in enumerate([rest, *following[:2]]):
        agreement = _AGREES.search(sentence)
        if agreement is None or _RESERVATION.search(sentence, agreement.start()):
            continue
        if agreed_with := _PEER_NAME.search(sentence, agreement.end()) or (distance and _PEER_NAME.search(sentence)):
            return name is not None and agreed_with.group() == name.group()
        contrast = re.search(r"\b(?:but|however|yet|while|whereas)\b|;", sentence[: agreement.start()])
        if distance == 0:
            return not contrast and not _REPORT.search(sentence, 0, agreement.start())
        refers_back = re.match(r"\s*(?:i|we|that|this|they|he|she|it)\b", sentence)
        return distance == 1 and refers_back is not None and not _REPORT.search(rest) and "that the" not in sentence
    return False
