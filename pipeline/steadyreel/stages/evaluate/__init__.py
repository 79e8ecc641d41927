"""Scores for anyone's videos."""
