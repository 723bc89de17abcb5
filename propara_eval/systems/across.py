"""The resolver for a table that has a column for each of the runs' data sets."""

from functools import partial

from .resolving import Resolver

ResolverAcross = partial(Resolver, columns=())
