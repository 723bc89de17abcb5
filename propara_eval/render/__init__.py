"""The `Table` class, and a renderer for each output format."""
