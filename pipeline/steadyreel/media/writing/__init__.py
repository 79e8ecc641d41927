"""What goes into an output beside its frames, and how each part is encoded."""
