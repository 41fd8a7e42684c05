"""Obtaining and reading pretrained weights. Checkpoints hold random weights, and every network call is mocked."""

import os
import pickle
import re
import shutil
from dataclasses import replace
from unittest.mock import Mock, patch

import huggingface_hub as hub
import numpy as np
import pytest
import timm
import torch
import torch_fidelity.feature_extractor_inceptionv3 as fidelity
import torchvision
from conftest import ROOT, run_process
from huggingface_hub.errors import EntryNotFoundError
from PIL import Image
from safetensors.torch import save_file

from sonarnb import Recognizer, SonarError
from sonarnb.core.hashing import hash_tensors
from sonarnb.evaluation.inception import InceptionExtractor
from sonarnb.models.classifier import Classifier, ClassifierConfig, OodStatistics
from sonarnb.models.metadata import Calibration
from sonarnb.models.weights import resolve_weights
from sonarnb.training.supervised import FitSettings, TrainingExamples, freeze_stages, train_classifier

CLASSES = ("plane", "ship")
PIXELS = torch.randint(256, (2, 1, 64, 64), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
PUBLISHED_FILENAMES = {
    "alexnet": "alexnet-owt-7be5be79.pth",
    "googlenet": "googlenet-1378be20.pth",
    "squeezenet": "squeezenet1_1-b8a52dc0.pth",
    "fid-2015": "weights-inception-2015-12-05-6726825d.pth",
}
# Spaces, both quotes, and characters that a shell would expand.
SPECIAL_CHARACTER_NAME = 'Jo\'s  "final" $HOME (2019); é'


@pytest.fixture(autouse=True)
def checkpoint_directory(tmp_path, monkeypatch):
    """The empty checkpoint directory of a machine that is offline and has an empty Hub cache."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    fail_connection = Mock(side_effect=OSError("network is unreachable"))
    monkeypatch.setattr("sonarnb.models.weight_downloads.urlopen", fail_connection)
    monkeypatch.setattr(torch.hub, "download_url_to_file", fail_connection)
    monkeypatch.setattr(hub, "get_hf_file_metadata", fail_connection)
    monkeypatch.setattr(hub, "hf_hub_download", fail_connection)
    monkeypatch.setattr(hub, "try_to_load_from_cache", Mock(return_value=None))
    directory = tmp_path / "torch/hub/checkpoints"
    directory.mkdir(parents=True)
    yield directory
    shutil.rmtree(directory)  # AlexNet's checkpoint is 244 MB


def save_legacy_checkpoint(checkpoint, path):
    torch.save(checkpoint, path, _use_new_zipfile_serialization=False)


def create_published_network(name):
    """Return the network `name` with random weights and every layer of its published checkpoint."""
    torch.manual_seed(1)
    if name == "fid-2015":
        with (
            patch.object(fidelity, "load_state_dict_from_url"),
            patch.object(fidelity.FeatureExtractorInceptionV3, "load_state_dict"),
        ):
            return fidelity.FeatureExtractorInceptionV3("reference", ["2048"]).eval()
    options = {"aux_logits": True, "init_weights": False} if name == "googlenet" else {}
    return torchvision.models.get_model(PUBLISHED_FILENAMES[name].split("-")[0], **options)


def build_classifier(backbone, weights="imagenet"):
    return Classifier(ClassifierConfig(backbone, CLASSES, 64), resolve_weights(backbone, weights))


def get_suggested_command(error_info):
    """Return the shell command that ends the one-line message of a `pytest.raises` result."""
    return re.fullmatch(r".* run(?: this while online)?: (.*)", str(error_info.value))[1]


@pytest.mark.parametrize(
    "backbone, head_prefixes",
    [("googlenet", ("fc.", "aux1.", "aux2.")), ("alexnet", "classifier.6."), ("squeezenet", "classifier.")],
)
def test_legacy_torchvision_checkpoint_loads_trains_and_saves(backbone, head_prefixes, checkpoint_directory, tmp_path):
    state_dict = create_published_network(backbone).state_dict()
    save_legacy_checkpoint(state_dict, checkpoint_directory / PUBLISHED_FILENAMES[backbone])
    model = build_classifier(backbone).cpu()
    expected_tensors = [tensor for name, tensor in state_dict.items() if not name.startswith(head_prefixes)]
    torch.testing.assert_close(list(model.stages[0].state_dict().values()), expected_tensors, rtol=0, atol=0)

    model = build_classifier(backbone)
    settings = FitSettings(backbone=backbone, tune="all", epochs=1, batch_size=2)
    freeze_stages(model, settings)
    train_classifier(model, TrainingExamples(PIXELS[:, None], torch.arange(2), torch.arange(2)), settings)
    assert not torch.equal(next(model.parameters()).cpu(), expected_tensors[0])
    model.save(tmp_path / "model")
    torch.testing.assert_close(Classifier.load(tmp_path / "model").state_dict(), model.state_dict(), rtol=0, atol=0)
    shutil.rmtree(tmp_path / "model")


@pytest.mark.parametrize("save_checkpoint", [save_legacy_checkpoint, torch.save], ids=["legacy", "zip"])
def test_fid_2015_matches_torch_fidelity(save_checkpoint, checkpoint_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("SONARNB_OUTPUTS", str(tmp_path / "outputs"))
    reference = create_published_network("fid-2015")
    save_checkpoint(reference.state_dict(), checkpoint_directory / PUBLISHED_FILENAMES["fid-2015"])
    extractor = InceptionExtractor("fid-2015")
    assert extractor.weights_hash == hash_tensors(reference.state_dict())
    features = extractor(PIXELS[:1])
    assert features.logits.shape == (1, 1008)
    torch.testing.assert_close(features.pooled, reference(PIXELS[:1].expand(-1, 3, -1, -1))[0], atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("name", ["squeezenet", "fid-2015"])
@pytest.mark.parametrize("save_checkpoint", [save_legacy_checkpoint, torch.save], ids=["legacy", "zip"])
def test_truncated_published_checkpoint_raises_one_line_error(name, save_checkpoint, checkpoint_directory):
    path = checkpoint_directory / PUBLISHED_FILENAMES[name]
    save_checkpoint(create_published_network(name).state_dict(), path)
    for byte_count in (path.stat().st_size - 1, 1_000_000, 1000, 20, 0):
        os.truncate(path, byte_count)
        with pytest.raises(SonarError, match=rf"^'{re.escape(str(path))}' is corrupt.*Delete it.*\Z"):
            InceptionExtractor(name) if name == "fid-2015" else build_classifier(name)


def test_checkpoint_is_downloaded_once_with_hash_check(monkeypatch):
    state_dict = create_published_network("squeezenet").state_dict()
    download = Mock(side_effect=lambda url, path, hash_prefix: save_legacy_checkpoint(state_dict, path))
    monkeypatch.setattr("sonarnb.models.weight_downloads.urlopen", Mock())
    monkeypatch.setattr(torch.hub, "download_url_to_file", download)
    for _ in range(2):
        torch.testing.assert_close(resolve_weights("squeezenet").load_state_dict(), state_dict, rtol=0, atol=0)
    assert [call.kwargs["hash_prefix"] for call in download.call_args_list] == ["b8a52dc0"]


def test_legacy_user_checkpoint_is_rejected_with_working_conversion_command(tmp_path):
    state_dict = timm.create_model("test_resnet").state_dict()
    path = tmp_path / f"{SPECIAL_CHARACTER_NAME}.pth"
    save_legacy_checkpoint({"state_dict": state_dict, "epoch": 3}, path)
    with patch.object(pickle, "load") as unpickle, pytest.raises(SonarError, match="legacy format") as error_info:
        build_classifier("test_resnet", str(path))
    unpickle.assert_not_called()

    run_process("sh", "-c", get_suggested_command(error_info))
    converted_path = tmp_path / f"{SPECIAL_CHARACTER_NAME}-converted.pth"
    assert f"set weights to {str(converted_path)!r}" in str(error_info.value)
    model = build_classifier("test_resnet", str(converted_path)).cpu()
    assert torch.equal(model.stages[2][0].conv1.weight, state_dict["layer4.0.conv1.weight"])


def test_user_checkpoint_with_published_filename_is_not_trusted(tmp_path):
    path = tmp_path / PUBLISHED_FILENAMES["squeezenet"]
    save_legacy_checkpoint({"bias": torch.ones(1)}, path)
    with pytest.raises(SonarError, match="legacy format"):
        build_classifier("squeezenet", str(path))


def mock_hub(monkeypatch, cache_directory, repository, filename):
    """Mock a Hub that has only `filename` in `repository`, at commit abc. Returns the mock of `hf_hub_download`."""
    path = cache_directory / "snapshots/abc" / filename

    def get_file_metadata(url, timeout):
        if not re.search(f"//[^/]+/(.*/)?{repository}/resolve/[^/]+/{filename}$", url):
            raise EntryNotFoundError(url)

    def download_file(repo_id, requested_filename, revision):
        assert (repo_id, requested_filename) == (repository, filename)
        path.parent.mkdir(parents=True, exist_ok=True)
        save_tensors = save_file if path.suffix == ".safetensors" else torch.save
        save_tensors({"bias": torch.ones(1)}, path)
        return str(path)

    def find_cached_file(repo_id, requested_filename, revision):
        return str(path) if (repo_id, requested_filename) == (repository, filename) and path.exists() else None

    monkeypatch.setattr(hub, "get_hf_file_metadata", get_file_metadata)
    monkeypatch.setattr(hub, "try_to_load_from_cache", find_cached_file)
    monkeypatch.setattr(hub, "hf_hub_download", download := Mock(side_effect=download_file))
    return download


@pytest.mark.parametrize(
    "backbone, repository, filename",
    [
        ("resnet10t", "timm/resnet10t.c3_in1k", "model.safetensors"),
        ("rdnet_small.nv_in1k", "naver-ai/rdnet_small.nv_in1k", "model.safetensors"),
        ("vitamin_base_224.datacomp1b_clip", "jienengchen/ViTamin-B", "pytorch_model.bin"),
    ],
)
def test_hub_weights_are_resolved_as_in_timm_and_then_work_offline(
    backbone, repository, filename, tmp_path, monkeypatch
):
    download = mock_hub(monkeypatch, tmp_path, repository, filename)
    weights = resolve_weights(backbone)
    assert weights.description.startswith(f"{repository} (") and weights.revision == "abc"
    assert weights.load_state_dict()["bias"].tolist() == [1]

    monkeypatch.setattr(hub, "get_hf_file_metadata", Mock(side_effect=OSError))
    assert resolve_weights(backbone) == weights and download.call_count == 1


def test_hub_filename_and_revision_follow_timm_config(tmp_path, monkeypatch):
    config = timm.models.get_pretrained_cfg("resnet10t")
    config = replace(config, hf_hub_id="owner/network@v2", hf_hub_filename="vision/encoder.pt")
    monkeypatch.setattr(timm.models, "get_pretrained_cfg", Mock(return_value=config))
    download = mock_hub(monkeypatch, tmp_path, "owner/network", "vision/encoder.pt")
    assert resolve_weights("resnet10t").revision == "abc"
    download.assert_called_once_with("owner/network", "vision/encoder.pt", revision="v2")


@pytest.mark.parametrize(
    "backbone, url_part, filename",
    [
        ("vgg19", "timm/vgg19.tv_in1k/resolve/", "vgg19.tv_in1k.safetensors"),
        (
            "dinov2",
            "lvd142m/resolve/4610ca143709d58a633b6397a74412c2c3842454/",
            "vit_small_patch14_dinov2.lvd142m.safetensors",
        ),
        ("rdnet_small", "/naver-ai/rdnet_small.nv_in1k/resolve/", "naver-ai--rdnet_small.nv_in1k.safetensors"),
        ("googlenet", "download.pytorch.org/models/", PUBLISHED_FILENAMES["googlenet"]),
    ],
)
def test_offline_training_error_names_url_path_and_weights_option(backbone, url_part, filename, checkpoint_directory):
    path = checkpoint_directory / filename
    expected = f"{url_part}.*Copy that file to '{re.escape(str(path))}'.*set weights to the path of a file, or to none"
    with pytest.raises(SonarError, match=expected):
        resolve_weights(backbone)
    path.touch()
    assert resolve_weights(backbone).path == path


@pytest.mark.parametrize("name", ["fid-2015", "inception_v3.tv_in1k"])
def test_offline_extractor_error_omits_weights_option(name):
    with pytest.raises(SonarError, match=r"could not be downloaded.*Copy that file to '[^']*'\.$"):
        InceptionExtractor(name)


@pytest.mark.parametrize("command, model_name", [("predict", "default"), ("scan", "zero-shot")])
def test_offline_bundled_model_error_gives_download_command(command, model_name, sonarnb, tmp_path):
    Image.fromarray(np.zeros((32, 32), np.uint8)).save(tmp_path / "image.png")
    status, _, stderr = sonarnb(command, tmp_path / "image.png", "--model", model_name)
    assert status == 1 and "Copy that file to" in stderr and "set weights" not in stderr
    assert stderr.rstrip().endswith(f"sonarnb.Recognizer.load(sys.argv[1])' {model_name}")


def test_download_command_fetches_backbone_of_saved_model(checkpoint_directory, tmp_path, monkeypatch):
    checkpoint_path = checkpoint_directory / PUBLISHED_FILENAMES["squeezenet"]
    save_legacy_checkpoint(create_published_network("squeezenet").state_dict(), checkpoint_path)
    model = build_classifier("squeezenet")
    model.metadata.calibration = Calibration(temperature=1, ood_thresholds=(1, 1))
    model.ood_statistics = OodStatistics(torch.zeros(512), torch.ones(512), torch.eye(2, 512), torch.eye(2, 512))
    model.save(tmp_path / SPECIAL_CHARACTER_NAME)
    remote_path = checkpoint_path.rename(tmp_path / "remote.pth")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SonarError, match="run this while online") as error_info:
        Recognizer.load(SPECIAL_CHARACTER_NAME)
    assert "set weights" not in str(error_info.value)

    # The subprocess imports this module at startup, which replaces its download with a file copy.
    (tmp_path / "sitecustomize.py").write_text(
        "import io, shutil, torch, urllib.request\n"
        "urllib.request.urlopen = lambda *_, **__: io.BytesIO()\n"
        f"torch.hub.download_url_to_file = lambda url, path, **_: shutil.copy({str(remote_path)!r}, path)\n"
    )
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), str(ROOT)]))
    run_process("sh", "-c", get_suggested_command(error_info), cwd=checkpoint_directory)
    assert Recognizer.load(SPECIAL_CHARACTER_NAME).classes == CLASSES
