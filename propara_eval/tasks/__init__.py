"""Each task's labels, formats, metrics and data sets. `data/task.py` lists the tasks."""
