"""Self-contained HTML pages, made from result objects."""
