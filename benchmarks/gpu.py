"""Time the networks on a GPU and on the same machine's CPU, and compare what they give."""

import argparse
import copy
import sys
from functools import partial

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

import thermoskl as tk
from benchmarks.cubes import enlarged
from benchmarks.timing import print_table, timed

DEVICES = ("cpu", "cuda")


def on(device, model):
    names = [name for name in model.get_params() if name.rpartition("__")[2] == "device"]
    return model.set_params(**dict.fromkeys(names, device))


def compare(work, task, gap):
    """Return a row of the times that ``task(device)`` takes, and of ``gap`` between its results."""
    (cpu, on_cpu), (gpu, on_gpu) = (timed(partial(task, device)) for device in DEVICES)
    row = {"Work": work, "CPU (s)": cpu, "GPU (s)": gpu, "Ratio": cpu / gpu}
    return row | {"Results": gap(on_cpu, on_gpu)}


def probability_gap(first, second):
    changed = np.count_nonzero((first > 0.5) != (second > 0.5))
    return f"within {np.abs(first - second).max():.1g}; {changed} of {len(first):,} labels differ"


def trained(name, model, X, y):
    """Train on each device, then apply what the GPU learnt on each."""
    X_train, X_test, y_train, y_test = tk.patch_train_test_split(X, y, random_state=0)
    runs = {device: [] for device in DEVICES}

    def fit(device):
        on(device, model).fit(X_train, y_train)
        runs[device].append(copy.deepcopy(model))
        return runs[device]

    def scores(*fits):
        cpu, gpu = ([each.predict_proba(X_test)[:, 1] for each in run[-2:]] for run in fits)
        aucs = " and ".join(f"{roc_auc_score(y_test, run[-1]):.4f}" for run in (cpu, gpu))
        return f"test AUC {aucs}; two fits on the GPU {probability_gap(*gpu)}"

    yield compare(f"{name}, fit", fit, scores)
    yield compare(
        f"{name}, predict", lambda device: on(device, model).predict_proba(X)[:, 1], probability_gap
    )


def detector(shape, seed):
    X = enlarged(tk.datasets.make_mural, shape, seed).to_pixels()
    return compare(
        f"DefectDetector, {' x '.join(map(str, shape))}",
        lambda device: tk.DefectDetector(device=device).fit(X).predict_proba(X)[:, 1],
        probability_gap,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=101)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA GPU.")
    print(f"{torch.cuda.get_device_name()}, {torch.get_num_threads()} CPU threads.\n")
    X, y = tk.datasets.make_mural(random_state=options.seed, return_X_y=True)
    paper = tk.make_stdnn("paper", random_state=0).set_params(
        probabilitymap__estimator__max_iter=30, unetsegmenter__max_epochs=9
    )
    models = {
        "SCGMLPClassifier": tk.SCGMLPClassifier(random_state=0),
        "make_stdnn()": tk.make_stdnn(random_state=0),
        "The paper's preset, 3% of its steps": paper,
    }
    print_table([detector(shape, options.seed) for shape in [(300, 230, 230), (300, 512, 640)]])
    for name, model in models.items():
        print_table(list(trained(name, model, X, y)))


if __name__ == "__main__":
    main()
