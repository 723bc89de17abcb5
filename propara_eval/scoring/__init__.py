"""From counts to scores, intervals, tests and explanations."""
