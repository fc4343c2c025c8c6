"""The scores and maps of a protocol, apart from the libraries that it takes to run one."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class ProtocolResult:
    """What `run_protocol` measured.

    A stage is "temporal", the classifier in the model's `ProbabilityMap`, or "spatial", the whole
    model. A model without a ProbabilityMap has the one stage "model". Of several models, each
    is a stage by its name, and its ProbabilityMap is "name (temporal)".

    Attributes
    ----------
    scores : DataFrame
        A row for each (stage, set, split, repeat), where set is "train" or "test". The columns are
        accuracy, macro precision, recall and f1, and auc: with several classes, the mean of each
        one's against the rest.
    maps : list of DataFrame
        For each split's first training, on X's index: each stage's probability of the second
        class, that class's ``truth``, and whether the pixel is in the ``test`` set. The two sets
        are predicted apart and stitched together, as in the paper. With several classes, both are
        of any class but the first, and "stage: class" is the probability of one.
    """

    scores: pd.DataFrame
    maps: list[pd.DataFrame]

    @property
    def by_split(self) -> pd.DataFrame:
        """Each split's mean and standard deviation over its trainings."""
        return self.scores.groupby(["stage", "set", "split"], sort=False).agg(["mean", "std"])

    @property
    def summary(self) -> pd.DataFrame:
        """The mean and standard deviation of the splits' means, for each stage and set."""
        means = self.by_split.xs("mean", axis=1, level=1)
        return means.groupby(["stage", "set"], sort=False).agg(["mean", "std"])
