"""Results as text, JSON, LaTeX, HTML and pictures. Most files are named for the result that they show.

For a result `x`, `x_lines` is its text, `x_record` its JSON object, `x_html` what a notebook shows, and
`plot_x` its plot. Text is shortened to fit a screen or two unless `full` is set, as it is by `--full`.
JSON is never shortened.

Reports read the `raw_` numbers of a result, which are python-flint's, so that printing never loads SymPy.
"""
