"""One file for each probe. Its `run` makes the trials of one task, and its `analyse` reads the stored trials."""
