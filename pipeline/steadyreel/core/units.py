"""Shake is measured as if every video had one size and one frame rate, so that figures can be compared."""

DIAGONAL_PX = 1000
HALF_DIAGONAL_PX = DIAGONAL_PX // 2
TICKS_PER_S = 30
