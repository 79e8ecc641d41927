"""Stabilizes videos: analyse, decide, render or copy, verify."""
