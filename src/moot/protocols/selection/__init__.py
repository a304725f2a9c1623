"""Selectors, which choose the final answer among a protocol's last answers: one file for each."""
