"""One reader for each file format. Each returns rows that know their place in the file."""
