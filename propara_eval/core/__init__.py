"""The values that every part shares, and errors, notices, files and downloads."""
