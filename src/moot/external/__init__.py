"""Running a user's own program as a team, with a proxy that meters its calls."""
