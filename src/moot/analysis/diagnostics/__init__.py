"""The parts of a diagnosis. They read only the common record of turns, so they work for every protocol."""
