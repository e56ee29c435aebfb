"""One result, written as tables, pictures, JSON or CSV."""
