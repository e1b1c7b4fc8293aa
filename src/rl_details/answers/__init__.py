"""A comparison as text, as a table and as a figure for a paper."""
