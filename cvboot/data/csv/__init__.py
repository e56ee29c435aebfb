"""CSV files as people save them. All the guessing about their text lives here."""
