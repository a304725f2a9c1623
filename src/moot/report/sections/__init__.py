"""The parts of a report. Each is built once, as blocks, for every document that shows it."""
