"""Fault tolerance of training: resuming after SIGKILL, failed checkpoint writes, and multi-process consistency."""

import resource
import signal
import subprocess
import sys
import time

import pytest
import torch
from conftest import run_process

from sonarnb.core.errors import SonarError
from sonarnb.core.tensor_files import load_tensors, save_tensors
from sonarnb.experiments.sweeps import Job
from sonarnb.tracking.runs import Run

JOBS = [
    Job("01_idr", {"preset": "smoke", "variant": "swap", "steps": 20, "quality_samples": 0}),
    Job("02_zsl", {"preset": "smoke", "backbone": "shallow", "source": "none", "size": 32, "epochs": 12}),
    Job("03_3matr", {"preset": "smoke", "recipe": "ours", "epochs": 4}),
]
CHECKPOINTS_BEFORE_KILL = 5
POLL_INTERVAL_S = 0.003
FILE_SIZE_LIMIT_BYTES = 1_000_000
TORCHRUN_TIMEOUT_S = 200


def load_trained_weights(outputs_directory, job):
    """Return the tensors of the only model that `job` saved under `outputs_directory`."""
    (weights_path,) = outputs_directory.glob(f"runs/{job.notebook}/*/model/*.safetensors")
    tensors, _ = load_tensors(weights_path)
    return tensors


def wait_for_checkpoints(process, outputs_directory, checkpoint_count):
    """Block until `process` has written `checkpoint_count` checkpoints under `outputs_directory`. Fails if it exits first."""
    modification_times = set()
    while len(modification_times) < checkpoint_count:
        assert process.poll() is None
        modification_times |= {path.stat().st_mtime_ns for path in outputs_directory.glob("runs/*/*/checkpoint-*")}
        time.sleep(POLL_INTERVAL_S)


@pytest.mark.skipif(torch.cuda.is_available(), reason="training is deterministic only on the CPU")
@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.notebook)
def test_resumed_run_matches_uninterrupted_run(job, fresh_outputs, sonarnb, monkeypatch):
    uninterrupted_directory = fresh_outputs("uninterrupted")
    exit_code, _, _ = sonarnb("train", job.notebook, *job.options)
    assert exit_code == 0

    interrupted_directory = fresh_outputs("interrupted")
    monkeypatch.setenv("SONARNB_CHECKPOINT_SECONDS", "0")
    with subprocess.Popen([sys.executable, "-m", "sonarnb", "train", job.notebook, *job.options]) as process:
        wait_for_checkpoints(process, interrupted_directory, CHECKPOINTS_BEFORE_KILL)
        process.kill()
    assert not list(interrupted_directory.glob("runs/*/*/metrics.json"))

    resumed_run = next(job.plan_experiments()).execute()
    assert resumed_run.metrics["seconds"] is None  # only a resumed run has no duration
    actual_weights = load_trained_weights(interrupted_directory, job)
    expected_weights = load_trained_weights(uninterrupted_directory, job)
    torch.testing.assert_close(actual_weights, expected_weights, rtol=0, atol=0)


def test_failed_write_preserves_previous_checkpoint(tmp_path):
    checkpoint_path = tmp_path / "checkpoint.safetensors"
    save_tensors(checkpoint_path, {"weights": torch.ones(3)})

    # A file size limit simulates a full disk. With SIGXFSZ ignored, exceeding it fails the write and does not kill the process.
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    previous_handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_SIZE_LIMIT_BYTES, hard_limit))
    try:
        with pytest.raises(SonarError, match="Cannot write .*checkpoint.safetensors"):
            save_tensors(checkpoint_path, {"weights": torch.zeros(FILE_SIZE_LIMIT_BYTES, dtype=torch.float32)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
        signal.signal(signal.SIGXFSZ, previous_handler)

    tensors, _ = load_tensors(checkpoint_path)
    assert tensors["weights"].tolist() == [1, 1, 1]
    assert list(tmp_path.iterdir()) == [checkpoint_path]


# Runs `jobs`, and after each training loop appends the hash of the parameters to `<argv[1]>/hashes-<rank>`.
WORKER_SCRIPT_TEMPLATE = """
import os, pathlib, sys
from sonarnb import idr
from sonarnb.core.hashing import hash_tensors
from sonarnb.experiments.sweeps import Job
from sonarnb.training import loop, supervised

def train_and_record_hash(step, step_count, state, **options):
    history = loop.run_training_steps(step, step_count, state, **options)
    model = next(iter(state.values()))
    with pathlib.Path(sys.argv[1], "hashes-" + os.environ["RANK"]).open("a") as file:
        print(hash_tensors(dict(model.named_parameters())), file=file)
    return history

supervised.run_training_steps = train_and_record_hash
idr.run_training_steps = train_and_record_hash
for job in {jobs}:
    for experiment in job.plan_experiments():
        experiment.execute()
"""


def test_two_processes_train_identical_weights_and_write_one_run_per_job(fresh_outputs, tmp_path, monkeypatch):
    outputs_directory = fresh_outputs("outputs")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    script_path = tmp_path / "worker.py"
    script_path.write_text(WORKER_SCRIPT_TEMPLATE.format(jobs=JOBS))
    run_process(
        "torchrun",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        script_path,
        tmp_path,
        timeout=TORCHRUN_TIMEOUT_S,
    )
    rank_0_hashes, rank_1_hashes = ((tmp_path / f"hashes-{rank}").read_text().split() for rank in (0, 1))
    assert rank_0_hashes == rank_1_hashes
    assert len(set(rank_0_hashes)) == len(JOBS)
    process_counts = [Run(directory).config["processes"] for directory in outputs_directory.glob("runs/*/*")]
    assert process_counts == [2] * len(JOBS)
