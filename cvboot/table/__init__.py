"""A file as people save it, turned into typed columns that remember their row."""
