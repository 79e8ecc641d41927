"""The generator whose weights ship: transformers that measure offsets, and a recurrent online path."""
