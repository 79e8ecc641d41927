"""Shows what lies beyond a frame's edge, or behind a graphic, from the neighbouring frames that saw it."""
