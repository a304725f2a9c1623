"""One module for each kind of answer, and the parsers that they share."""
