"""Video files: probe, decode, encode and copy."""
