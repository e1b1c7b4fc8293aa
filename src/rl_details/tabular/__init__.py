"""The one reader of CSV and Parquet."""
