"""Runs a study on the workers of a Dask cluster.

The coordinator is the machine where the user runs moot. It keeps the store, the meter and the API keys. Each Dask
worker starts one process for the study, which carries out runs and sends every call back to the coordinator's meter.
"""
