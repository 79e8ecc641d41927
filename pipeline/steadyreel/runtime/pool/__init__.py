"""Runs jobs on Ray actors or in this process, and retries those that fail."""
