"""Model files and logs, in and out."""
