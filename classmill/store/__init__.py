"""The store: immutable Parquet files, and a manifest that says which of them are current."""
