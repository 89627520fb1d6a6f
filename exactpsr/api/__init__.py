"""The public classes and functions, one file for each command. They own saving, building and display."""
