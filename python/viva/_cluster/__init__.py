"""Runs the engine's tasks on Dask. It needs the `cluster` extra."""
