"""The page on which people rate a study's answers."""
