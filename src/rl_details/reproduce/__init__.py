"""Running the notebooks through papermill, and making the report."""
