"""Running untrusted or slow code in other processes: models' programs, algebra and a chess engine."""
