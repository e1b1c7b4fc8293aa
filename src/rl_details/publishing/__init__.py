"""Running the notebooks, the report, and moving runs into `figures/` and the docs."""
