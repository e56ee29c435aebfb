"""Formula text, turned into a recipe that learns from training rows and builds a design."""
