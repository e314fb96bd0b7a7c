"""Program text -> syntax tree -> a model checked against its data."""
