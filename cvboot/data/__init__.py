"""Sources of typed columns, the table that selects their rows, and the calendar of a series."""
