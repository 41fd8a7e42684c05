"""Recall and precision of the scene audit. With SONARNB_DATA set, `pytest -s` prints the figures of docs/data.md."""

import os

import near_duplicate_trials
import numpy as np
import pandas as pd
import pytest
from near_duplicate_trials import run_copy_trial, run_screenshot_trial

from sonarnb.data import sonar_table
from sonarnb.datasets.audit import load_scene_names


@pytest.fixture
def ship_paths(synthetic):
    return [str(path) for path in sorted(synthetic.glob("klsg/ship/*"))]


def test_a_shared_overlay_does_not_merge_distinct_scenes(ship_paths):
    scores = run_screenshot_trial(ship_paths[:8])
    assert scores.scene_count.tolist() == [8, 8, 8]
    assert scores.is_duplicate_matched.all()


def test_copy_trial_computes_recall_and_pairwise_precision(ship_paths, monkeypatch):
    # Two of three scenes are merged and the third's copy is missed: 2 of 3 copies match, and 2 of 6 pairs are correct.
    monkeypatch.setattr(near_duplicate_trials, "group_near_duplicates", lambda sources: np.array([0, 0, 1, 0, 0, 2]))
    overall = run_copy_trial(ship_paths[:3], seed=0).loc["overall"]
    assert (overall.recall, overall.precision) == pytest.approx((200 / 3, 100 / 3))


@pytest.mark.skipif("SONARNB_DATA" not in os.environ, reason="SONARNB_DATA is not set")
def test_audit_reaches_the_documented_recall_and_precision_on_real_images():
    samples = pd.concat([sonar_table(dataset, "real") for dataset in ("klsg", "sctd")], ignore_index=True)
    targets = samples.assign(audited_scene=load_scene_names(samples.path)).query("label != 'seafloor'")
    # Images are distinct if neither scenes.csv nor the audit joins them.
    distinct_paths = targets.drop_duplicates("scene").drop_duplicates("audited_scene").path.head(300).tolist()

    copy_scores = run_copy_trial(distinct_paths, seed=0)
    screenshot_scores = run_screenshot_trial(distinct_paths[-50:])
    print(f"\n{copy_scores.round(1).to_string(na_rep='')}\n\n{screenshot_scores.to_string()}")

    overall = copy_scores.loc["overall"]
    assert overall.copies == 300
    assert overall.recall == 100
    assert round(overall.precision, 1) >= 98.7
    assert screenshot_scores.scene_count.tolist() == [50, 50, 50]
    assert screenshot_scores.is_duplicate_matched.all()
