"""The jobs that users run, each with its settings."""
