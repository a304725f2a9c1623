"""Probes are small experiments that interfere with an arm, to show why it won or lost. See `experiments/`."""
