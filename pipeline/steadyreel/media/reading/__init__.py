"""From an untrusted file to checked packets and frames."""
