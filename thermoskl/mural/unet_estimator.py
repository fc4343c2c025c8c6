"""What the U-Net's classifier and regressor share: their channels, tiles and training."""

import math
import warnings
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit
from sklearn.metrics.cluster import contingency_matrix
from tqdm.auto import tqdm

from thermoskl._streaming.threads import one_thread
from thermoskl.core.devices import resolve_device
from thermoskl.core.familiarity import remember, warn_if_unfamiliar
from thermoskl.core.masks import split_by
from thermoskl.core.parameters import check_integer, check_number, check_positive, require
from thermoskl.core.seeding import Seed, make_rng
from thermoskl.core.table import Table
from thermoskl.model_selection.folds import draw_test_patches
from thermoskl.model_selection.patches import PATCH_SIZE
from thermoskl.mural._network import UNLABELLED, subsample_classes, working_rows
from thermoskl.mural.mlp import forward
from thermoskl.mural.module_parameters import ModuleParameters
from thermoskl.mural.tiles import TileGrid
from thermoskl.mural.whitening import fit_spread, fit_whitening, rescale
from thermoskl.preprocessing.bad_pixels import find_bad_pixels

AUTO_STEPS = 300
AUTO_BATCH_PIXELS = 3200
SAMPLE_SIZE = 8000  # rows of each class that set the scaling and the start
LOG_ODDS_UNIT = 4.0  # brings log-odds to about the size of a white feature
SHAPE = ("width", "depth", "outer_kernel_size", "batch_norm", "dropout")
TINY = 1e-6  # keeps the logarithms of probabilities finite


class UNetEstimator(ModuleParameters):
    """Base class. A subclass turns y into targets, and the network's outputs into predictions."""

    _criteria: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        width: int = 16,
        depth: int = 1,
        *,
        module: Any = None,
        criterion: Any = "huber",
        patch_size: int | None = None,
        outer_kernel_size: int = 3,
        batch_norm: bool = False,
        dropout: float = 0.0,
        prepare: bool = True,
        residual: bool = False,
        augment: bool = True,
        blend: bool = True,
        max_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: float = 0.004,
        decay: float | None = None,
        validation_fraction: float | None = None,
        image_width: int | None = None,
        device: str = "auto",
        n_threads: int | None = 1,
        verbose: bool = False,
        random_state: Seed = None,
        **module__arguments: Any,
    ) -> None:
        self._set_module_params(module__arguments)
        self.module = module
        self.criterion = criterion
        self.width = width
        self.depth = depth
        self.patch_size = patch_size
        self.outer_kernel_size = outer_kernel_size
        self.batch_norm = batch_norm
        self.dropout = dropout
        self.prepare = prepare
        self.residual = residual
        self.augment = augment
        self.blend = blend
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.decay = decay
        self.validation_fraction = validation_fraction
        self.image_width = image_width
        self.device = device
        self.n_threads = n_threads
        self.verbose = verbose
        self.random_state = random_state

    def _n_outputs(self) -> int:
        raise NotImplementedError

    def _fit_start(
        self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return a linear model, (n_outputs, n_inputs + 1), with its biases in the last column."""
        raise NotImplementedError

    def _misfit(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return how wrong each pixel's outputs are, above zero."""
        raise NotImplementedError

    def _fit(
        self,
        table: Table,
        rows: np.ndarray,
        targets: np.ndarray,
        strata: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        """Train on some rows of a table. The other arrays have a value for every row.

        ``strata`` numbers the classes, or ranges of a number. Where it is `UNLABELLED`, the pixel
        is in its neighbours' tiles but not in the loss.
        """
        places = self._places(table)
        size = self.patch_size or table.patch_size or PATCH_SIZE
        self.patch_size_ = int(min(size, places[1:].max() + 1))
        self._warn_if_shuffled(places)
        self.n_probabilities_ = _count_probabilities(table)
        rows = rows[working_rows(self._features(table), rows, strata)]
        with one_thread():
            sample, sample_weights = subsample_classes(rows, strata, weights, SAMPLE_SIZE)
            self._fit_encoding(table.take(sample), targets[sample], strata[sample], sample_weights)
            inputs, start = self._encode(table)
            # After a ProbabilityMap, that step already warns of unfamiliar curves.
            self.memory_ = None if self.n_probabilities_ else remember(table, self._scaled)
        weights = np.where(strata == UNLABELLED, 0, weights)
        columns = inputs, start, targets, weights, self._misfit(start, targets)
        self._train(places[:, rows], strata[rows], *(column[rows] for column in columns))

    def _train(self, places: np.ndarray, strata: np.ndarray, *columns: np.ndarray) -> None:
        """Fit ``weights_`` to the pixels at ``places``, given the arrays of `TileBatches`."""
        from thermoskl.mural.criteria import PixelLoss
        from thermoskl.mural.unet_training import TileBatches, train_unet

        inputs, _, _, weights, _ = columns
        loss, rng = PixelLoss(self.criterion), make_rng(self.random_state)
        loss.require_fit_for(self._n_outputs(), weights)
        held = self._hold_out(places, strata, rng)

        def batches(rows: np.ndarray, augment: bool) -> TileBatches:
            tiling, size = TileGrid(places[:, rows], self.patch_size_), self.batch_size
            if isinstance(size, str):
                size = min(math.ceil(AUTO_BATCH_PIXELS / self.patch_size_**2), len(tiling.grid()))
            return TileBatches(tiling, [column[rows] for column in columns], size, augment, rng)

        training = batches(~held, self.augment)
        validation = batches(held, augment=False) if held.any() else None
        n_epochs = self.max_epochs
        if isinstance(n_epochs, str):
            n_epochs = math.ceil(AUTO_STEPS / len(training))
        self.architecture_ = {name: getattr(self, name) for name in SHAPE if self.module is None}
        self.architecture_.update(n_inputs=inputs.shape[1], n_outputs=self._n_outputs())
        seed = int(rng.integers(2**31))
        with (
            self._open(seed) as module,
            tqdm(total=n_epochs, desc="U-Net", unit="epoch", disable=not self.verbose) as bar,
        ):
            if self.module is None:
                module.initialize(seed, silent=self.residual)
            history = train_unet(
                module, loss, training, validation, n_epochs, self.learning_rate, self.decay, bar
            )
            self.weights_ = {k: v.cpu().numpy().copy() for k, v in module.state_dict().items()}
        self.loss_curve_ = [float(epoch["train_loss"]) for epoch in history]
        self.validation_loss_curve_ = [float(e["valid_loss"]) for e in history if held.any()]
        if not np.isfinite(self.loss_curve_[-1]):
            raise ValueError("Training diverged. Lower learning_rate, or set prepare=True.")

    def _open(self, seed: int = 0) -> Any:
        from thermoskl.mural.unet_training import open_unet

        architecture = dict(self.architecture_)
        if self.module is not None:
            arguments = self._module_arguments()
            architecture.update(module=self.module, arguments=arguments, size=self.patch_size_)
        return open_unet(architecture, resolve_device(self.device), self.n_threads, seed)

    def _outputs(self, table: Table) -> np.ndarray:
        """Return the network's outputs, (n_pixels, n_outputs)."""
        import torch

        from thermoskl.mural.unet_training import run_unet

        places, order = self._places(table), table.sample_rows(len(table.values))
        if (np.diff(order) < 0).any():
            table, places = table.take(order), places[:, order]
        features = self._features(table)
        is_bad = find_bad_pixels(features, np.arange(len(order) * features.has_times))
        # A bad pixel would spoil its tile, so it is left out and gets its neighbour's result.
        stand_ins = TileGrid(places, self.patch_size_).stand_ins(is_bad)
        rows, copies = np.unique(stand_ins, return_inverse=True)
        with one_thread():
            warn_if_unfamiliar(table, self._scaled, self.memory_)
            inputs, start = (columns[rows] for columns in self._encode(table))
        with self._open() as module:
            module.load_state_dict({k: torch.tensor(v) for k, v in self.weights_.items()})
            tiling = TileGrid(places[:, rows], self.patch_size_)
            outputs = run_unet(module, tiling, inputs, start, self.blend)
        return self._finish(outputs, table.values[rows, : self.n_probabilities_])[copies][
            np.argsort(order)
        ]

    def _finish(self, outputs: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Return the final outputs, given any columns from a ProbabilityMap."""
        return outputs

    def _places(self, table: Table) -> np.ndarray:
        """Return each pixel's recording, row and column, (3, n_pixels)."""
        if self.image_width is None or table.has_positions:
            positions = table.positions
            if (np.diff(np.sort(positions.keys())) == 0).any():
                raise ValueError(
                    "X holds some pixels twice, so they have no one place in a tile. Join "
                    "recordings with concat_recordings, which makes names unique."
                )
            return np.array([positions.recording, positions.row, positions.col])
        row, col = np.divmod(np.arange(len(table.values)), self.image_width)
        return np.array([np.zeros_like(row), row, col])

    def _warn_if_shuffled(self, places: np.ndarray) -> None:
        if places.shape[1] >= 100 and split_by(TileGrid(places, 1).image >= 0) == "pixel":
            warnings.warn(
                "The training pixels are scattered one by one, as in a fold of shuffled pixels. "
                "Neighbours are near copies, so a score on the other pixels would leak. Split by "
                "patch, with PatchGroupKFold or patch_train_test_split.",
                UserWarning,
                stacklevel=4,
            )

    def _check_parameters(self) -> None:
        if self._module_arguments():
            require(self.module is not None, "module", None, "given with its module__ arguments")
        for name in ("width", "depth", "outer_kernel_size"):
            check_integer(name, getattr(self, name))
        require(self.outer_kernel_size % 2 == 1, "outer_kernel_size", self.outer_kernel_size, "odd")
        for name in ("patch_size", "image_width", "n_threads"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name))
        for name in ("max_epochs", "batch_size"):
            if getattr(self, name) != "auto":
                check_integer(name, getattr(self, name))
        if not callable(self.criterion):
            names = str(self.criterion).split("+")
            wanted = f"a torch loss, or one of {self._criteria} or several joined by '+'"
            require(set(names) <= set(self._criteria), "criterion", self.criterion, wanted)
        check_number("dropout", self.dropout, below=1)
        check_positive("learning_rate", self.learning_rate)
        check_number("decay", self.decay or 0)
        check_number("validation_fraction", self.validation_fraction or 0, below=1)

    def _hold_out(
        self, places: np.ndarray, strata: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Flag the pixels of the validation patches."""
        if not self.validation_fraction:
            return np.zeros(len(strata), bool)
        patches = TileGrid(places, self.patch_size_).patch_numbers()
        is_labelled = strata != UNLABELLED
        counts = contingency_matrix(patches[is_labelled], strata[is_labelled])
        n_held = min(math.ceil(self.validation_fraction * len(counts)), len(counts) - 1)
        held = np.unique(patches[is_labelled])[draw_test_patches(counts, n_held, rng)]
        return np.isin(patches, held)

    def _features(self, table: Table) -> Table:
        """Return the table without its leading columns of probabilities."""
        n = self.n_probabilities_
        return replace(table, values=table.values[:, n:], labels=(table.labels or [])[n:] or None)

    def _fit_encoding(
        self, table: Table, targets: np.ndarray, strata: np.ndarray, weights: np.ndarray
    ) -> None:
        features = self._features(table).values
        self.centre_ = self.scale_ = self.start_ = None
        if self.prepare and features.shape[1]:
            self.centre_, self.scale_ = (
                fit_whitening(features, strata, weights)
                if self.module is None
                else fit_spread(features, weights)
            )
        if self.residual:
            inputs, known = self._encode(table)[0], strata != UNLABELLED
            self.start_ = self._fit_start(inputs[known], targets[known], weights[known])

    def _scaled(self, features: np.ndarray) -> np.ndarray:
        if self.centre_ is None or self.scale_ is None:
            return features
        return rescale(features, self.centre_, self.scale_)

    def _encode(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Return each pixel's channels, and the outputs that the network adds to."""
        inputs = table.values
        if self.prepare:
            probabilities = inputs[:, : self.n_probabilities_].clip(TINY, 1 - TINY)
            presence = np.ones((len(inputs), int(self.module is None)))
            features = self._scaled(self._features(table).values)
            channels = [logit(probabilities) / LOG_ODDS_UNIT, presence, features]
            inputs = np.hstack(channels, dtype=np.float32)
        if self.start_ is None:
            return inputs, np.zeros((len(inputs), self._n_outputs()))
        return inputs, forward([self.start_], inputs.T)[-1].T


def _count_probabilities(table: Table) -> int:
    """Count the leading columns that come from a ProbabilityMap and have not been scaled since."""
    noted = list(table.source.probabilities)
    columns = table.values[:, : len(noted)]
    is_intact = (table.labels or [])[: len(noted)] == noted and np.all(
        (columns >= 0) & (columns <= 1)
    )
    return len(noted) if is_intact else 0
