"""Asking a UCI chess engine for the best moves."""

import os
import shutil

from moot.util.errors import MootError, import_extra

_DEPTH = 14
_LINES = 4


def find_engine() -> str:
    configured = os.environ.get("MOOT_CHESS_ENGINE")
    # Debian puts games in a folder that is not on every user's path.
    path = shutil.which(configured) if configured else shutil.which("stockfish") or shutil.which("/usr/games/stockfish")
    if path is None:
        cause = f"MOOT_CHESS_ENGINE is {configured!r}, which is not a program" if configured else "none was found"
        raise MootError(
            f'A chess gold of "best" needs a UCI engine, and {cause}. '
            "Install Stockfish, or set MOOT_CHESS_ENGINE to an engine."
        )
    return path


def best_moves(path: str, fen: str) -> str:
    """The engine's best move and any that it rates the same. A fresh engine at a fixed depth is deterministic."""
    chess, uci = import_extra("chess", "chess"), import_extra("chess.engine", "chess")
    try:
        with uci.SimpleEngine.popen_uci(path, timeout=60) as engine:
            multipv = _LINES if "MultiPV" in engine.options else 1
            lines = engine.analyse(chess.Board(fen), uci.Limit(depth=_DEPTH), multipv=multipv)
        return " ".join(line["pv"][0].uci() for line in lines if line["score"] == lines[0]["score"])
    except (uci.EngineError, OSError, KeyError) as error:
        raise MootError(f"The chess engine {path} failed on the position {fen}: {error!r}") from error
