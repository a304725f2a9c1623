"""The shapes of the study file, the stored manifest and the result."""
