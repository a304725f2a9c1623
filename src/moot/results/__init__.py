"""Loading a study folder, and working out its verdicts, routing, recommendation and exports."""
