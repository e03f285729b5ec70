"""Runs the Python of a Salt tree for Seaspray. Start at `serve.py`."""
