"""What in a frame is not scenery: whatever surrounds the picture, and graphics that are fixed to the screen."""
