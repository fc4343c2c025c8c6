"""What a trained network scored on the patches that it was not shown."""

from dataclasses import replace

import numpy as np
import sklearn  # which loads its metrics only when they are used

from thermoskl.core.reshaping import to_image
from thermoskl.mural.protocol_result import ProtocolResult
from thermoskl.plot.colors import FEATURE, label_color
from thermoskl.report.charts import make_chart
from thermoskl.report.content import ChartFigure, Evidence, Map, MapFigure, Report
from thermoskl.report.pictures import Scale, outline_path

STAGES = {
    "temporal": "First stage (temporal)",
    "spatial": "Both stages (spatial)",
    "model": "Tuned detector",
}
METRICS = {
    "auc": "AUC",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "accuracy": "Accuracy",
}


def validation_summary(result: ProtocolResult) -> str:
    """Give the held-out scores in a line."""
    means = result.summary.xs("test", level="set").iloc[-1].xs("mean", level=1)
    return f"Held-out patches: AUC {means['auc']:.3f}, macro F1 {means['f1']:.3f}"


def with_validation(report: Report, result: ProtocolResult) -> Report:
    """Add the scores of folds that between them test every pixel once."""
    tested = result.summary.xs("test", level="set")
    stages, final = {stage: STAGES[stage] for stage in tested.index}, tested.index[-1]
    table = [["", *stages.values()]] + [
        [name, *("{:.3f} ± {:.3f}".format(*tested.loc[stage, metric]) for stage in stages)]
        for metric, name in METRICS.items()
    ]
    auc = tested.loc[final, ("auc", "mean")]
    held_out = {stage: sum(fold[stage] * fold["test"] for fold in result.maps) for stage in stages}
    truth = result.maps[0]["truth"]
    image = to_image(held_out[final], truth)
    stitched = MapFigure(
        Map.painted("", image, Scale(FEATURE, (0, 1), "Held-out probability")),
        outline_path(to_image(truth.astype(float), truth) > 0),
    )
    rates = np.linspace(0, 1, 100)
    curves = [
        np.interp(rates, *sklearn.metrics.roc_curve(truth, held_out[stage])[:2]) for stage in stages
    ]
    roc = ChartFigure(
        make_chart(np.append(0, rates), [np.append(0, curve) for curve in curves]),
        "False positive rate",
        "True positive rate",
        {name: label_color(number) for number, name in enumerate(stages.values())},
    )
    evidence = Evidence(
        "Held-out scores",
        f"The image was cut into patches, dealt into {len(result.maps)} sets. Each set was "
        "predicted by a network trained only on the others, and compared with the marks. An AUC of "
        "1 is perfect and 0.5 is chance; F1, precision and recall are averaged over both classes. "
        "The patches come from one object, so expect lower scores on another.",
        table,
        {
            "Each patch as predicted without its own marks, which are outlined.": stitched,
            "ROC curves of all the held-out patches.": roc,
        },
    )
    return replace(
        report,
        finding=[
            *report.finding,
            "The network was taught with marks on this same image, so the map is no independent "
            f"check of them. On patches that it was not shown, it scored an AUC of {auc:.3f}.",
        ],
        evidence=[evidence, *report.evidence],
        figures=report.figures | {"Held-out AUC": f"{auc:.3f}"},
    )
