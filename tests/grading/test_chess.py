import pytest

from moot.records.question import Gold
from moot.sandbox.chess_engine import find_engine
from moot.util.errors import MootError

pytest.importorskip("chess")

OPENING = "What does White play after 1. e4 e5?"
MATE_IN_ONE = "White to move: 6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"


@pytest.mark.parametrize(
    "reply",
    ["Answer: Nf3", "g1f3", "Answer: 2. Nf3!", "I play Ng1-f3.", "Agent 2 played Bc4, but my move is **Nf3**."],
)
def test_a_move_is_the_same_in_any_notation(grading, reply):
    assert grading.read("chess", reply, text=OPENING).vote == "g1f3"
    assert grading.right("chess", reply, "Nf3", text=OPENING)
    assert not grading.right("chess", reply, "Nc3", text=OPENING)


@pytest.mark.parametrize("reply", ["Answer: Nf3 or Bc4", "Both Nf3 and Bc4 are good.", "I resign."])
def test_no_move_is_guessed(grading, reply):
    assert grading.read("chess", reply, text=OPENING).answer is None


@pytest.mark.parametrize(("move", "legal"), [("Bc4", True), ("Ke2", True), ("e5", False), ("O-O", False)])
def test_any_legal_move(grading, move, legal):
    grade = grading.grade("chess", f"Answer: {move}", "legal", text=OPENING)
    assert (grade.score, grade.detail) == ((1, "") if legal else (0, "illegal move"))


@pytest.mark.parametrize("gold", ["legal", Gold("f3", aliases=("h3", "e2"))])
@pytest.mark.parametrize(("reply", "right"), [("h3", True), ("Answer: g1f3", True), ("Answer: g3", False)])
def test_the_square_that_completes_a_move(grading, gold, reply, right):
    assert grading.right("chess", reply, gold, text="e2e4 e7e5 g1") is right


def test_the_best_move_is_the_engines(grading):
    try:
        find_engine()
    except MootError:
        pytest.skip("needs Stockfish")
    assert grading.right("chess", "Answer: Ra8#", "best", text=MATE_IN_ONE)
    assert grading.grade("chess", "Answer: Ra2", "best", text=MATE_IN_ONE).detail == "the engine plays a1a8"


def test_best_without_an_engine_is_refused(grading, monkeypatch, tmp_path):
    monkeypatch.setenv("MOOT_CHESS_ENGINE", str(tmp_path / "gone"))
    with pytest.raises(MootError, match="needs a UCI engine"):
        grading.grade("chess", "Ra8", "best", text=MATE_IN_ONE)


@pytest.mark.parametrize(
    ("gold", "text", "message"),
    [
        ("Nf6", OPENING, "not a legal move"),
        ("legal", "Your move.", "needs a position"),
        ("legal", "1. e4 e4", "move 2"),
    ],
)
def test_a_bad_gold_or_game_is_refused(grading, gold, text, message):
    with pytest.raises(MootError, match=message):
        grading.grade("chess", "e4", gold, text=text)
