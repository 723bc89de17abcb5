"""What the grid tasks share. A grid has a label for each entity at each step.

A track is one entity's labels, in step order. Steps count from 1, and an entity's position in its
document counts from 0. Namesakes are entities of one document that have the same name.

`tables` reads a table into a `GridSheet`, and `records` reads JSON or Python values into one.
`sheet` matches that to the gold's documents.
"""
