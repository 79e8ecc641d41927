"""How steady a video is, and what stabilizing it cost, from pixels alone."""
