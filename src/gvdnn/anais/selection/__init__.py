"""A trained filter, and the scoring of files with it."""
