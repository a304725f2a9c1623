"""Spreading a study's runs over the workers of a Dask cluster."""
