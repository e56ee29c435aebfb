"""Cross-validation and bootstrap for a CSV and an R-style formula."""

__version__ = "0.1.0"
