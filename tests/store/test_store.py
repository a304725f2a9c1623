import sqlite3

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moot.records.call import Message, Reply, Request, ToolCall, ToolSpec, Usage
from moot.records.turn import Decision, Outcome, Turn
from moot.store import database
from moot.store.store import Store
from moot.util.errors import MootError


def request_for(text):
    return Request((Message("user", text),), 0.7, 100)


def put(store, key, request, reply, quoted=()):
    store.calls.put(key, "task", "model", "identity", request, reply, quoted)


def test_a_call_comes_back_whole(tmp_path):
    call = ToolCall("1", "add", '{"a": 1')
    request = Request(
        (Message("system", "Be brief, always."), Message("assistant", "", (call,)), Message("tool", "2", (), "1")),
        None,
        50,
        {"type": "object"},
        (ToolSpec("add", "Adds.", {"type": "object"}),),
    )
    reply = Reply(
        "<think>hmm, let me see</think> Answer: ２\0", Usage(1, 5, 7, None, 2, None), "length", "why", (call,)
    )
    with Store(tmp_path) as store:
        put(store, b"k", request, reply)
    with Store(tmp_path, write=False) as store:
        (stored,) = store.calls.all()
        assert (stored.request, stored.reply) == (request, reply)
        assert store.calls.reply(b"other") is None


def test_a_reply_quoted_in_ten_prompts_is_stored_once(tmp_path):
    reply_text = "a long and unmistakable reply " * 20
    with Store(tmp_path) as store:
        put(store, b"first", request_for("the question"), Reply(reply_text, Usage(1)))
        for n in range(10):
            put(
                store,
                bytes([n]),
                request_for(f"Reader {n}, a peer said:\n{reply_text}\nAgree?"),
                Reply("Yes.", Usage(1)),
                [reply_text],
            )
        turn = Turn(id="0.0", agent=0, round=0, text=reply_text)
        outcome = Outcome(task="t", status="answered", turns=(turn,), decision=Decision(turn="0.0"))
        store.outcomes.put("arm", "task", outcome, "")
        assert store.outcomes.get("arm", "task").outcome == outcome
    assert (tmp_path / "store.sqlite").read_bytes().count(b"unmistakable") == 20


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text("ab\n", min_size=0, max_size=30), max_size=5), st.randoms(use_true_random=False))
def test_any_text_survives_being_split_at_its_quotes(tmp_path_factory, quotes, rng):
    text = "".join(rng.choice([*quotes, "a", "between"]) for _ in range(6))
    with Store(tmp_path_factory.getbasetemp() / "texts") as store:
        assert store.texts.get(store.texts.put(text, quotes)) == text


def test_unknown_tokens_stay_unknown_in_what_was_paid(tmp_path):
    with Store(tmp_path) as store:
        assert store.calls.paid() == Usage()
        put(store, b"a", request_for("q"), Reply("x", Usage(1, 3, 4, cost=0.5)))
        put(store, b"b", request_for("q"), Reply("x", Usage(1, 5, None, cost=None)))
        paid = store.calls.paid()
    assert (paid.calls, paid.input_tokens, paid.output_tokens, paid.cost) == (2, 8, None, None)


def test_a_second_writer_is_refused_and_a_reader_is_not(tmp_path):
    with Store(tmp_path) as store:
        store.add_document("note", "kept")
        with pytest.raises(MootError, match="Another moot process"):
            Store(tmp_path)
        with Store(tmp_path, write=False) as reader:
            assert reader.latest("note", str) == "kept"
    Store(tmp_path).close()


def alter(folder, script):
    Store(folder).close()
    connection = sqlite3.connect(folder / "store.sqlite")
    connection.executescript(script)
    connection.close()


@pytest.mark.parametrize("write", [True, False])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: alter(folder, "PRAGMA user_version = 99"), "format 99.*Upgrade moot"),
        (lambda folder: alter(folder, "PRAGMA application_id = 1"), "not a moot store"),
        (lambda folder: (folder / "store.sqlite").write_bytes(b"no database " * 500), "is damaged"),
    ],
)
def test_a_store_that_cannot_be_used_is_named_and_left_as_it_was(tmp_path, spoil, message, write):
    spoil(tmp_path)
    before = (tmp_path / "store.sqlite").read_bytes()
    with pytest.raises(MootError, match=message):
        Store(tmp_path, write=write)
    assert (tmp_path / "store.sqlite").read_bytes() == before


def test_an_older_store_is_migrated_by_a_writer_and_left_alone_by_a_reader(tmp_path, monkeypatch):
    with Store(tmp_path) as store:
        store.add_document("note", "kept")
    before = (tmp_path / "store.sqlite").read_bytes()
    monkeypatch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, "CREATE TABLE later (id INTEGER);"))
    monkeypatch.setattr(database, "FORMAT", database.FORMAT + 1)
    for write in (False, True):
        with Store(tmp_path, write=write) as store:
            assert store.database.one("SELECT COUNT(*) FROM later") == (0,)
            assert store.latest("note", str) == "kept"
        assert ((tmp_path / "store.sqlite").read_bytes() == before) != write
