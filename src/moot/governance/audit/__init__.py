"""Checking the record afterwards: the hash chain, replay, lineage and signed decision records."""
