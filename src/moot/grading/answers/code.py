"""Answers that are Python programs, which are graded by running tests in the sandbox."""

import re

import msgspec

from moot.grading.answers.kind import Kind
from moot.grading.confidence import without_confidence_lines
from moot.grading.replies.json_replies import json_reply_field
from moot.grading.replies.peer_quotes import introduces_peer
from moot.grading.results import NO_ANSWER, AskModel, Grade, ParsedAnswer, PublicTestResult
from moot.grading.thinking import strip_thinking
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors
from moot.sandbox.sandbox import Job, JobResult
from moot.util.hashing import fingerprint
from moot.util.text import replace_surrogates

_FENCE = re.compile(
    r"(?P<indent> {0,12})(?P<words>[^`\n]{0,200}?:? ?)(?P<ticks>`{3,9}|~{3,9}) ?(?P<language>[\w+#]{0,20}) ?"
)
_PYTHON = ("", "python", "python3", "py", "py3")
_DEFINES = re.compile(r"^[ \t]{0,12}(?:async def|def|class) +(\w+)", re.MULTILINE)
_OPENS_PROGRAM = re.compile(r"(?:async def |def |class \w+[:(]|import \w|from [\w.]+ import |@\w|\w+ = )")
_STATEMENT = re.compile(
    r"^[ \t]{0,40}(?:return\b|yield\b|raise \w|pass$|print\(|[\w.\[\], ]{1,60}[-+*]?= ?\S)", re.MULTILINE
)
_PROSE = re.compile(r"[*#]{0,3}[A-Z][a-z']*[,:]?(?: [a-zA-Z`]|\*{0,2}:\*{0,2}$)")


class _CodeBlock(msgspec.Struct):
    code: str
    closed: bool
    quoted: bool
    """True if the reply introduces it as a peer's program, or as its own earlier one."""


class CodeKind(Kind):
    votable = False

    def instruction(self, question: Question) -> str:
        what = f"the whole function `{question.entry_point}`" if question.entry_point else "the whole program"
        return f"End your reply with {what}, with its imports, in one ```python code block."

    def format_answer(self, answer: str, question: Question) -> str:
        continues = question.starter and question.entry_point not in _DEFINES.findall(answer) and answer[:1] in " \t"
        program = (question.starter.rstrip("\n") + "\n" if continues else "") + answer
        fence = "````" if "```" in program else "```"
        return f"{fence}python\n{program.rstrip()}\n{fence}"

    def gold_problem(self, task: Task) -> str | None:
        return None if any(test.strip() for test in task.gold.tests) else "there are no tests to run the code against"

    def check(self, task: Task, executors: Executors) -> None:
        executors.sandbox.require()

    async def read(self, reply: str, question: Question, cut_off: bool, executors: Executors) -> ParsedAnswer:
        program = _extract_program(reply, question, cut_off)
        if not program.strip():
            return NO_ANSWER
        lines = [line.rstrip() for line in program.split("\n") if line.strip() and not line.lstrip().startswith("#")]
        return ParsedAnswer(program, fingerprint(lines))

    async def score(self, answer: str, task: Task, ask: AskModel | None, executors: Executors) -> Grade:
        job = Job(answer, task.question.starter, task.question.entry_point, task.gold.tests)
        last = (await _run_job(job, executors)).steps[-1]
        return Grade(float(last.passed), str(last))


async def run_public_tests(answer: str, question: Question, executors: Executors) -> PublicTestResult:
    """Run the question's public tests. The feedback is written to be shown to an agent."""
    tests = question.public_tests
    job = Job(answer, question.starter, question.entry_point, tests, explain=True)
    loading, *steps = (await _run_job(job, executors)).steps
    if not loading.passed:
        return PublicTestResult(0, len(tests), f"The program did not load. {loading}")
    failures = [f"{test.strip()}\n  {step}" for test, step in zip(tests, steps, strict=False) if not step.passed]
    passed = len(steps) - len(failures)
    summary = (
        f"Passed {passed} of {len(tests)} public tests." if tests else "The program loads. There are no public tests."
    )
    return PublicTestResult(passed, len(tests), "\n".join([summary, *failures[:5]]))


async def run_script(code: str, executors: Executors) -> str:
    """Run a script, and return what it printed followed by its error, if any."""
    blocks = _code_blocks(code) if code.lstrip().startswith("```") else []
    result = await _run_job(Job(replace_surrogates(blocks[0].code if blocks else code), script=True), executors)
    error = "" if result.steps[-1].passed else str(result.steps[-1])
    return "\n".join(filter(None, [result.output.rstrip(), error])) or "(no output)"


async def _run_job(job: Job, executors: Executors) -> JobResult:
    async def work() -> str:
        result = await executors.sandbox.run(job)
        return msgspec.json.encode(result if job.script else JobResult(result.steps, "")).decode()

    return msgspec.json.decode(await executors.cached(work, "sandbox", job), type=JobResult)


def _extract_program(reply: str, question: Question, cut_off: bool) -> str:
    text = strip_thinking(reply).replace("\r\n", "\n")
    text = json_reply_field(text, ("code", "program", "solution", "finalanswer", "answer", "completion")) or text
    blocks = _code_blocks(text)
    if not blocks:
        return "" if cut_off else _unfenced_code(without_confidence_lines(text), question)
    blocks = [block for block in blocks if block.closed or not cut_off]
    blocks = [block for block in blocks if not block.quoted] or blocks
    called_by_tests = set(re.findall(r"(\w{1,80})\(", " ".join(question.public_tests)))
    required = {question.entry_point} if question.entry_point else called_by_tests
    defined = [set(_DEFINES.findall(block.code)) for block in blocks]
    # The last block is often an example of use, so the last one that defines what was asked for is the answer.
    for fits in (
        [bool(names & required) for names in defined],
        [bool(question.starter and re.search(r"\breturn\b", block.code)) for block in blocks],
        [bool(names) for names in defined],
        [bool(_STATEMENT.search(block.code)) for block in blocks],
    ):
        if any(fits):
            last = len(fits) - 1 - fits[::-1].index(True)
            return "\n\n".join([*_helper_blocks(blocks[:last], blocks[last].code, defined[last]), blocks[last].code])
    return ""


def _helper_blocks(earlier: list[_CodeBlock], code: str, defined: set[str]) -> list[str]:
    """The earlier blocks that hold imports or helpers which the answer's own block uses."""
    missing = set(re.findall(r"\w+", code)) - defined if code[:1] not in " \t" else set()
    needed = []
    for block in earlier:
        names = set(_DEFINES.findall(block.code))
        imports_only = all(line.startswith(("import ", "from ")) for line in block.code.split("\n") if line.strip())
        if defined and not names & defined and (names & missing or imports_only):
            needed.append(block.code)
    return needed


def _code_blocks(text: str) -> list[_CodeBlock]:
    """The fenced Python code blocks in the text."""
    blocks: list[_CodeBlock] = []
    opening: re.Match[str] | None = None
    lines: list[str] = []
    introduction = ""

    def finish(fence: re.Match[str], closed: bool) -> None:
        if fence["language"].lower() in _PYTHON:
            code = "\n".join(line.removeprefix(fence["indent"]) for line in lines).strip("\n")
            blocks.append(_CodeBlock(code, closed, introduces_peer(fence["words"].strip() or introduction)))

    for line in text.split("\n") if "```" in text or "~~~" in text else ():
        if opening is None:
            opening, lines = _FENCE.fullmatch(line), []
            introduction = line if line.strip() and opening is None else introduction
        elif _closes_fence(line, opening):
            lines.append(line.rstrip().rstrip(opening["ticks"][0]))
            finish(opening, True)
            opening, introduction = None, ""
        else:
            lines.append(line)
    # A lone fence after bare code closes it, and opens nothing.
    if opening is not None and _STATEMENT.search("\n".join(lines)):
        finish(opening, False)
    return blocks


def _closes_fence(line: str, opening: re.Match[str]) -> bool:
    # A fence alone on a deeply indented line is part of the code, as in a docstring. One that follows code is not.
    indent_limit = len(opening["indent"]) + (103 if line.strip("` ") else 4)
    return line.rstrip().endswith(opening["ticks"]) and len(line) - len(line.lstrip()) < indent_limit


def _unfenced_code(text: str, question: Question) -> str:
    """The code in a reply that has no fences, without the sentences before and after it."""
    lines = re.sub(r"\A\s*(?:Final a|A)nswer: ?", "", text).split("\n")
    may_be_body = bool(question.starter)
    starts = (
        index
        for index, line in enumerate(lines)
        if _OPENS_PROGRAM.match(line)
        or (may_be_body and line.strip() and (line[0] in " \t" or re.match(r"(?:return|for|if|while|try)\b", line)))
    )
    kept: list[str] = []
    in_string = False
    for line in lines[next(starts, len(lines)) :]:
        if not in_string and (line.startswith("```") or (_PROSE.match(line) and line[0] != "#")):
            break
        in_string ^= bool((line.count('"""') + line.count("'''")) % 2)
        kept.append(line)
    code = "\n".join(kept).rstrip()
    return code if _DEFINES.search(code) or _STATEMENT.search(code) or re.search(r"\breturn\b", code) else ""
