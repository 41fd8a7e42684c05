"""Backbones against their libraries' forward passes, loaded from files of random weights."""

import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from sonarnb.core.errors import SonarError
from sonarnb.matr import MatrSettings, check_backbone_supported
from sonarnb.models.backbones import round_input_size
from sonarnb.models.classifier import Classifier, ClassifierConfig
from sonarnb.models.weights import resolve_weights
from sonarnb.training.supervised import FitSettings, TrainingExamples, freeze_stages, train_classifier

# For each of the papers' architectures: its published file, and the name of the library network's last layer.
PUBLISHED_NETWORKS = {
    "resnet34": ("resnet34.tv_in1k.safetensors", "fc"),
    "resnet152": ("resnet152.tv_in1k.safetensors", "fc"),
    "vgg19": ("vgg19.tv_in1k.safetensors", "head.fc"),
    "densenet121": ("densenet121.tv_in1k.safetensors", "classifier"),
    "mobilenetv2": ("mobilenetv2_100.ra_in1k.safetensors", "classifier"),
    "alexnet": ("alexnet-owt-7be5be79.pth", "classifier.6"),
    "googlenet": ("googlenet-1378be20.pth", "fc"),
    "squeezenet": ("squeezenet1_1-b8a52dc0.pth", "classifier.1"),
}
GOOGLENET_OPTIONS = {"aux_logits": True, "transform_input": True, "init_weights": False}
CLASSES = ("plane", "ship", "other")
PIXELS = torch.randint(256, (2, 3, 64, 64), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
NORMALIZED_PIXELS = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])(PIXELS / 255)


@pytest.fixture
def checkpoint_directory(tmp_path, monkeypatch):
    """An empty directory in which published weights are looked up."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    directory = tmp_path / "hub/checkpoints"
    directory.mkdir(parents=True)
    yield directory
    for path in directory.iterdir():
        path.unlink()


def create_reference_network(backbone, checkpoint_directory):
    """Return the library's network with random weights, after saving them under the published file's name."""
    filename, _ = PUBLISHED_NETWORKS[backbone]
    is_torchvision = filename.endswith(".pth")
    torch.manual_seed(1)
    if is_torchvision:
        options = GOOGLENET_OPTIONS if backbone == "googlenet" else {}
        network = torchvision.models.get_model(filename.split("-")[0], **options)
    else:
        network = timm.create_model(filename.removesuffix(".safetensors"))
    # Batch norm statistics that match the images keep a random network's output sensitive to its input.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            layer.weight.data.fill_(1)
    with torch.no_grad():
        network.train()(torch.cat([NORMALIZED_PIXELS, torch.randn(6, 3, 64, 64)]))
    save_state_dict = torch.save if is_torchvision else save_file
    save_state_dict(network.state_dict(), checkpoint_directory / filename)
    return network.eval()


@pytest.mark.parametrize("backbone", PUBLISHED_NETWORKS)
def test_backbone_matches_library_and_every_parameter_gets_gradient(backbone, checkpoint_directory):
    reference = create_reference_network(backbone, checkpoint_directory)
    model = Classifier(ClassifierConfig(backbone, CLASSES, 64, channels=3), resolve_weights(backbone)).cpu()
    last_layer = reference.get_submodule(PUBLISHED_NETWORKS[backbone][1])
    model.head.scores.load_state_dict({"weight": last_layer.weight[:3].flatten(1), "bias": last_layer.bias[:3]})
    with torch.no_grad():
        torch.testing.assert_close(model(PIXELS), reference(NORMALIZED_PIXELS)[:, :3], atol=2e-3, rtol=2e-2)

    # A parameter without a gradient, such as an auxiliary head's, would break distributed training.
    model.train()(PIXELS).logsumexp(1).sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_weights_of_different_architecture_are_rejected(checkpoint_directory):
    create_reference_network("squeezenet", checkpoint_directory)
    weights = resolve_weights("resnet18", str(resolve_weights("squeezenet").path))
    with pytest.raises(SonarError, match="does not match this backbone"):
        Classifier(ClassifierConfig("resnet18", CLASSES, 64), weights)


@pytest.mark.parametrize("compact", [False, True])
def test_saved_model_stores_only_changed_tensors(compact, checkpoint_directory, tmp_path):
    create_reference_network("resnet34", checkpoint_directory)
    model = Classifier(ClassifierConfig("resnet34", CLASSES, 64, channels=3), resolve_weights("resnet34"))
    settings = FitSettings(tune="last", epochs=2, batch_size=2)
    freeze_stages(model, settings)
    train_classifier(model, TrainingExamples(PIXELS[:, None], torch.arange(2), torch.arange(2)), settings)
    model.save(tmp_path / "model", compact)
    conv5_parameter_count = 13_114_368
    expected_byte_count = conv5_parameter_count * (1 if compact else 2)
    assert (tmp_path / "model/model.safetensors").stat().st_size == pytest.approx(expected_byte_count, rel=0.02)
    loaded = Classifier.load(tmp_path / "model")
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=2e-6 if compact else 0)

    save_file({"other": torch.ones(1)}, model.weights.path)
    with pytest.raises(SonarError, match="not the file of backbone weights"):
        Classifier.load(tmp_path / "model")


@pytest.mark.parametrize("backbone, expected_size", [("test_vit", 64), ("vit_small_patch14_reg4_dinov2", 56)])
def test_resized_transformer_matches_timm_tokens(backbone, expected_size, tmp_path):
    size = round_input_size(backbone, 60)
    assert size == expected_size
    path = tmp_path / "weights.safetensors"
    save_file(timm.create_model(backbone).state_dict(), path)
    reference = timm.create_model(backbone, pretrained=True, pretrained_cfg_overlay={"file": path}, img_size=size)
    model = Classifier(
        ClassifierConfig(backbone, CLASSES, size, channels=3), resolve_weights(backbone, str(path))
    ).cpu()
    pixels = PIXELS[..., :size, :size]
    normalize = torchvision.transforms.Normalize(reference.pretrained_cfg["mean"], reference.pretrained_cfg["std"])
    with torch.no_grad():
        tokens = reference.eval().forward_features(normalize(pixels / 255))
        expected = torch.cat([tokens[:, 0], tokens[:, reference.num_prefix_tokens :].mean(1)], 1)
        torch.testing.assert_close(model.stages[:-1](pixels).mean((2, 3)), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "backbone, last_stage_module",
    [("densenet121", "denseblock4"), ("convnext_atto", "stages.3"), ("efficientnet_b0", "blocks.5")],
)
def test_staged_network_is_split_at_feature_levels(backbone, last_stage_module, tmp_path):
    reference = timm.create_model(backbone).eval()
    path = tmp_path / "weights.safetensors"
    save_file(reference.state_dict(), path)
    model = Classifier(
        ClassifierConfig(backbone, CLASSES, 64, 3, staged=True), resolve_weights(backbone, str(path))
    ).cpu()
    frozen_stages, trainable_stages = freeze_stages(model, FitSettings(backbone=backbone, tune="last"))
    with torch.no_grad():
        assert frozen_stages(PIXELS).shape[2:] == (4, 4)
        expected_features = reference.forward_features(NORMALIZED_PIXELS)
        torch.testing.assert_close(model.stages[:-1](PIXELS), expected_features, atol=1e-4, rtol=1e-3)
    last_stage_kernel = next(
        parameter
        for name, parameter in reference.named_parameters()
        if last_stage_module in name and parameter.ndim == 4
    )
    assert any(torch.equal(last_stage_kernel, parameter) for parameter in trainable_stages.parameters())
    model.save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    assert torch.equal(loaded.predict_probabilities(PIXELS), model.predict_probabilities(PIXELS))


@pytest.mark.parametrize(
    "parameters, expected_message",
    [
        ({"backbone": "shallow"}, "cannot be split into a front"),
        ({"backbone": "googlenet", "front": "imagenet"}, "tune='last' is unsupported"),
        ({"size": 32}, "1 x 1 map"),
    ],
)
def test_unsupported_backbone_settings_are_rejected(parameters, expected_message):
    with pytest.raises(SonarError, match=expected_message):
        check_backbone_supported(MatrSettings.resolve(preset="smoke", **parameters))


@pytest.mark.parametrize(
    "state_dict_key, prefix",
    [("state_dict", "module."), ("model_state_dict", "module."), ("state_dict", "model."), ("model", "")],
)
def test_training_checkpoint_loads_as_weights(state_dict_key, prefix, tmp_path):
    state_dict = timm.create_model("test_resnet", num_classes=7).state_dict()
    path = tmp_path / "last.pt"
    torch.save({state_dict_key: {prefix + name: tensor for name, tensor in state_dict.items()}, "epoch": 3}, path)
    model = Classifier(ClassifierConfig("test_resnet", CLASSES, 64), resolve_weights("test_resnet", str(path)), seed=9)
    assert torch.equal(model.cpu().stages[2][0].conv1.weight, state_dict["layer4.0.conv1.weight"])


def test_weights_with_missing_tensor_are_rejected(tmp_path):
    state_dict = timm.create_model("test_resnet").state_dict()
    del state_dict["layer4.0.conv1.weight"]
    path = tmp_path / "weights.safetensors"
    save_file(state_dict, path)
    with pytest.raises(SonarError, match="does not match this backbone.*layer4.0.conv1.weight"):
        Classifier(ClassifierConfig("test_resnet", CLASSES, 64), resolve_weights("test_resnet", str(path)))
