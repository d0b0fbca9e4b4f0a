"""The sections and pictures of the HTML page, and `document`, which puts them together."""
