"""Store a key and a token for each target token of the training text."""

from knnmt_exp.pipeline.building import BuildingStore


class BuildDatastore(BuildingStore):
    pass
