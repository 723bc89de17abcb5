"""What is asked of a model and how its reply is read, as far as a task needs to know."""
