"""Arrays in, arrays out: geometry, tracking, paths and warps."""
