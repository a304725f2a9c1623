"""Finding the final answer in a reply's text. These rules are shared by all kinds of answer."""
