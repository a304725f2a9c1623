"""Answers that are a chess move, or the destination square of a move that the question leaves half written."""

import asyncio
import re
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from moot.grading.answers.kind import CHOICE_VERB, ShortKind, golds
from moot.grading.replies.hedging import LEAD_IN, OR, WITHHELD, closing_sentences
from moot.grading.replies.normalise import strip_markup
from moot.grading.replies.statements import AnswerStatement
from moot.grading.results import RIGHT, WRONG, AskModel, Grade
from moot.records.question import Question, Task
from moot.sandbox.chess_engine import best_moves, find_engine
from moot.sandbox.executors import Executors
from moot.util.errors import MootError, import_extra

_SQUARE = "[a-h][1-8]"
_MOVE = (
    rf"(?<![A-Za-z\d])(?P<move>[O0]-[O0](?:-[O0])?|[KQRBN]?{_SQUARE}(?:[-x]| to | ?-> ?"
    rf"| ?→ ?)?{_SQUARE}(?:=?[qrbnQRBN])?"
    rf"|[KQRBN][a-h]?[1-8]?x?{_SQUARE}|(?:[a-h]x)?{_SQUARE}(?:=?[QRBN])?"
    rf"|[A-H][1-8](?:-?[A-H][1-8])?)(?![A-Za-z\d])[+#!?]{{0,3}}"
)
_ANY_MOVE = re.compile(_MOVE)
_LEADING = re.compile(rf"{LEAD_IN}(?:(?:to play|to|square) )?[(\[]?(?:\d{{1,3}}\.{{1,3}} ?|\.{{3}} ?)?{_MOVE}")
_ALTERNATIVE = re.compile(rf"(?:{OR}|, | and ){_MOVE}(?! (?:is|would|was|loses|fails))")
_HALF_WRITTEN = re.compile(rf"(?:\A|\s)(?:{_SQUARE}{_SQUARE}[qrbn]?\s+)({_SQUARE})\s*\Z")
_FEN = re.compile(
    r"(?:[pnbrqkPNBRQK1-8]{1,8}/){7}[pnbrqkPNBRQK1-8]{1,8} [wb](?: (?:[KQkq]{1,4}|-) (?:[a-h][36]|-)(?: \d+ \d+)?)?"
)
_GAME = re.compile(rf"\b1\. ?(?=[a-hN])|\b(?:[a-h]2[a-h][34]|[bg]1[a-h]3)\b(?= {_SQUARE}{_SQUARE})")
_RULES = ("legal", "best")


class ChessKind(ShortKind):
    marker = re.compile(
        rf"{CHOICE_VERB}|(?:move|destination(?: square)?)[*\" ]{{0,3}}(?::|is\b)|\bi(?:'d|'ll| would| will)? play\b"
    )

    def instruction(self, question: Question) -> str:
        if _start_square(question):
            return (
                'End your reply with a line "Answer: X", where X is just the destination square: a letter and a digit.'
            )
        return 'End your reply with a line "Answer: X", where X is one move in standard algebraic notation.'

    def gold_problem(self, task: Task) -> str | None:
        question = task.question
        if _start_square(question) and task.gold.answer not in _RULES:
            invalid = next((gold for gold in golds(task) if not re.fullmatch(_SQUARE, _normalise_move(gold))), None)
            return None if invalid is None else f"the gold answer {invalid[:60]!r} is not a square"
        try:
            board = _board(question)
        except MootError as error:
            return str(error)
        if task.gold.answer in _RULES:
            if board is None:
                return f"a gold of {task.gold.answer!r} needs a position: a FEN or the moves so far"
            return None if any(board.legal_moves) else "the game is over in this position"
        for gold in golds(task):
            if not _ANY_MOVE.search(gold) or (board is not None and _legal_uci(board, _normalise_move(gold)) is None):
                return f'the gold answer {gold[:60]!r} is not a legal move, "legal" or "best"'
        return None

    def literal_golds(self, task: Task) -> tuple[str, ...]:
        return () if task.gold.answer in _RULES else golds(task)

    def check(self, task: Task, executors: Executors) -> None:
        if task.gold.answer in _RULES or not _start_square(task.question):
            _board(task.question)
        if task.gold.answer == "best":
            find_engine()

    def from_statement(self, statement: AnswerStatement, question: Question) -> str | None:
        line = strip_markup(statement.span)
        match = _LEADING.match(line)
        if match is None:
            return None
        other = _ALTERNATIVE.match(line, match.end())
        answer = _as_answer(match["move"], question)
        if other and _vote_key(_as_answer(other["move"], question), question) != _vote_key(answer, question):
            return WITHHELD
        return answer

    def from_prose(self, text: str, question: Question) -> str | None:
        # A model that only continues the game gives its answer first.
        if (opening := _LEADING.match(text)) and re.fullmatch(
            r"(?:\s+(?:\S*\d\S*|O-O\S*))*[\s.]*", text[opening.end() :][:200]
        ):
            return _as_answer(opening["move"], question)
        for sentence in closing_sentences(text):
            moves = [_as_answer(match["move"], question) for match in _ANY_MOVE.finditer(strip_markup(sentence))]
            votes = {_vote_key(move, question): move for move in moves if move != _start_square(question)}
            if votes:
                return votes.popitem()[1] if len(votes) == 1 else WITHHELD
        return None

    async def vote_key(self, answer: str, question: Question, executors: Executors) -> str:
        return _vote_key(answer, question)

    async def score(self, answer: str, task: Task, ask: AskModel | None, executors: Executors) -> Grade:
        question, rule = task.question, task.gold.answer
        start = _start_square(question)
        if rule not in _RULES and (start or _board(question) is None):
            return RIGHT if _normalise_move(answer) in map(_normalise_move, golds(task)) else WRONG
        board = _board(question)
        written = start + _normalise_move(answer)
        move = _legal_uci(board, written) or (start and _legal_uci(board, f"{written}q"))
        if not move:
            return Grade(0.0, "illegal move")
        if rule == "legal":
            return RIGHT
        if rule == "best":
            engine = find_engine()
            ask_engine = partial(asyncio.to_thread, best_moves, engine, board.fen())
            best = await executors.cached(ask_engine, "engine", engine, Path(engine).stat().st_size, board.fen())
            return RIGHT if move in best.split() else Grade(0.0, f"the engine plays {best.split()[0]}")
        return RIGHT if move in (_legal_uci(board, _normalise_move(gold)) for gold in golds(task)) else WRONG


def _start_square(question: Question) -> str:
    """The square that the last move starts from, if the question leaves that move half written. Otherwise empty."""
    match = _HALF_WRITTEN.search(question.text[-40:])
    return match[1] if match else ""


def _normalise_move(move: str) -> str:
    match = _ANY_MOVE.search(move)
    move = match["move"].replace("0", "O") if match else move
    if re.fullmatch(r"[A-H][1-8](?:-?[A-H][1-8])?", move):
        move = move.lower()
    long_form = re.fullmatch(rf"[KQRBN]?({_SQUARE})\D{{0,4}}({_SQUARE})=?(\w?)", move)
    return "".join(long_form.groups()).lower() if long_form else move


def _as_answer(move: str, question: Question) -> str:
    move, start = _normalise_move(move), _start_square(question)
    squares = re.findall(_SQUARE, move)
    # A whole move from another square does not complete this one, and stays as it is.
    return squares[-1] if start and squares and (len(squares) == 1 or squares[0] == start) else move


def _vote_key(answer: str, question: Question) -> str:
    board = None if _start_square(question) else _board(question)
    return (board is not None and _legal_uci(board, answer)) or answer


def _legal_uci(board: Any, move: str) -> str | None:
    """The move in UCI notation, or None if it is illegal or ambiguous."""
    for parse in (board.parse_uci, board.parse_san):
        try:
            parsed = parse(move)
        except ValueError:
            continue
        return str(parsed.uci()) if parsed else None
    return None


def _board(question: Question) -> Any:
    fields = {name.lower(): value for name, value in question.fields.items()}
    moves = fields.get("moves") or ""
    move_text = " ".join(map(str, moves)) if isinstance(moves, list | tuple) else str(moves)
    return _build_board(str(fields.get("fen") or ""), move_text, question.text)


@lru_cache(maxsize=256)
def _build_board(fen: str, moves: str, text: str) -> Any:
    if not fen and not moves:
        if match := _FEN.search(text):
            fen = match.group()
        elif match := _GAME.search(text):
            game = re.match(
                r"(?:\s*(?:\d+\.+|[KQRBN]?[a-h]?[1-8]?x?[a-h][1-8]=?[QRBNqrbn]?[+#!?]*(?!\w)"
                r"|[O0]-[O0](?:-[O0])?[+#]?),?)+",
                text[match.start() :],
            )
            moves = game.group() if game else ""
            moves = moves.rstrip()[:-2] if _HALF_WRITTEN.search(moves[-40:]) else moves
        else:
            return None
    chess = import_extra("chess", "chess")
    try:
        board = chess.Board(fen or chess.STARTING_FEN)
    except ValueError as error:
        raise MootError(f"the FEN {fen[:100]!r} cannot be read") from error
    if not board.is_valid():
        raise MootError(f"the FEN {fen[:100]!r} is not a possible position")
    for number, move in enumerate(re.sub(r"\d+\.+|[,*]|\b1-0|\b0-1", " ", moves).split(), 1):
        legal = _legal_uci(board, _normalise_move(move))
        if legal is None:
            raise MootError(f"move {number} of the game, {move[:20]!r}, is not legal")
        board.push_uci(legal)
    return board
