"""Least squares, AR errors, GLMs, selection and penalties, with their exact shortcuts."""
