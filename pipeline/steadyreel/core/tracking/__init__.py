"""Motion from tracked corners: the tracker, and the robust fits to its points."""
