"""People's ratings of a study's answers: what is rated, how it is stored, and what it shows."""
