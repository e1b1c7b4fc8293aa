"""The math that the notebooks explain and the learners call. NumPy only."""
