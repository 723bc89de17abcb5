"""From bytes and names to gold and predictions, for any task.

`source` opens a file. `table` cuts it into cells, and `records` into JSON objects. A task's reader
makes a `Sheet` of those, and then matches it to the gold.
"""
