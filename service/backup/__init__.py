"""Backups: every series in one portable file, and back."""
