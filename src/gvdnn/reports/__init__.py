"""The page that every report is written as, and how its figures look."""
