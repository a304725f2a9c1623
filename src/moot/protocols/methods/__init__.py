"""The built-in protocols: one file for each method, with its prompts."""
