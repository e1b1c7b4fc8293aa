"""What a run is, where it is stored, and who executes it."""
