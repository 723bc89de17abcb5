"""What all fine-tuned predictors share: the loop, checkpoints, and parts of networks.

Each such predictor is a package. Its `__init__.py` holds one dataclass, whose fields are the
settings, and imports no torch. The class imports the package's other modules when it runs.
"""
