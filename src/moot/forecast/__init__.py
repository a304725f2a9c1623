"""What a study will cost and can show, for `moot plan`."""
