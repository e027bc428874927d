"""Results in words, charts and HTML pages."""
