"""The report of a training run: its test scores, its JSON and HTML files, and comparing two of them."""
