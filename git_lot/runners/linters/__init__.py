"""Linters, formatters, type checkers and coverage thresholds: what steers them, so that it is protected."""
