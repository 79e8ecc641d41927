"""The metrics that analysts query: their schema, their writer and their SQL views."""
