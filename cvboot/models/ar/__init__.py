"""Regression with autoregressive errors: its exact likelihood, its fit and its forecasts."""
