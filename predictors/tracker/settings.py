"""A default that the tracker's settings share with its dev score."""

# A prediction raises F1 if its chance of being right is above half of that F1, which is about 2/3.
CHANGE_THRESHOLD = 0.33
