"""Results as text, JSON, LaTeX, HTML and pictures."""
