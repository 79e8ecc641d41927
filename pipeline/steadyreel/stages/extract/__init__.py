"""Turns video pairs into tables of small frames, and splits them into training and validation."""
