"""The shared look, the kinds of figure, and sentences and tables written from the data."""
