"""The values that every part shares, and errors, notices, files and downloads."""

__version__ = "0.2.0"
