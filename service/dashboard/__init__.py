"""The pages that show the series, and their routes."""
