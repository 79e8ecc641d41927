"""Makes pairs of steady and shaky videos whose true motion is known."""
