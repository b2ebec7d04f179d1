"""CSV: a survey finds each file's layout and each column's type, and a reader then uses them."""
