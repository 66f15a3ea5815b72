"""Models from PyTorch's exporters, and a published one, load and give their libraries' results."""

import logging
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn
from torch.nn import functional

from driver import SkipError, Tallow
from models import RATE, Case, assert_agreement, assert_same_step

logging.getLogger("torch.onnx").setLevel(logging.ERROR)
warnings.simplefilter("ignore")


class Attention(nn.Module):
    """A decoder block over tokens, written by hand, as small language models are."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(11, 8), nn.Embedding(16, 8)
        self.norm, self.mix, self.out = nn.LayerNorm(8), nn.Linear(8, 24), nn.Linear(8, 11)

    def forward(self, tokens: Tensor) -> Tensor:
        batch, length = tokens.shape
        x = self.words(tokens) + self.places(torch.arange(length))
        parts = self.mix(self.norm(x)).split(8, dim=2)
        q, k, v = (part.view(batch, length, 2, -1).transpose(1, 2) for part in parts)
        scores = q @ k.transpose(-1, -2) / k.size(-1) ** 0.5
        scores = scores.masked_fill(torch.ones(length, length).tril() == 0, float("-inf"))
        mixed = scores.softmax(-1) @ v + functional.scaled_dot_product_attention(q, k, v)
        y: Tensor = self.out(functional.gelu(mixed.transpose(1, 2).reshape(batch, length, 8)))
        return y.log_softmax(-1)


class Arithmetic(nn.Module):
    """Shape arithmetic, indexing and writes."""

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        written = x.clone()
        written[:, 1:3] = x[:, :2] * 2
        return (
            written,
            x.reshape(x.shape[0] * x.shape[1], -1)[:, ::2],
            x[:, :1].expand(-1, x.shape[1], -1) + x.flip(1).cumsum(1),
            functional.pad(x, (1, 2, 0, 1)),
            functional.pad(x, (2, 1), mode="reflect"),
            torch.gather(x, 2, x.argmax(2, keepdim=True)).squeeze(2),
            torch.stack(x.chunk(2, dim=2)).std(dim=0),
            torch.einsum("bij,bkj->bik", x, x.repeat(1, 2, 1)).clamp(-1, 1),
            x[:, x.shape[1] // 2 :].topk(2).values,
        )


class Buffered(nn.Module):
    """Weights among statistics, masks and other constants."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.plain = nn.BatchNorm1d(4), nn.BatchNorm1d(4, affine=False)
        self.mix, self.groups = nn.Linear(4, 4), nn.GroupNorm(2, 4)
        self.gain = nn.Parameter(torch.rand(4))
        self.register_buffer("centre", torch.rand(4))
        self.register_buffer("spread", torch.rand(4) + 1)
        self.register_buffer("lower", torch.ones(4, 4).tril())
        self.register_buffer("future", torch.full((4, 4), -1e4).triu(1))

    def forward(self, x: Tensor) -> Tensor:
        x = self.mix(self.norm((x - self.centre) / self.spread)) * self.lower
        x = (x + self.future).softmax(-1) @ self.groups(x) * torch.tensor([1.0, 2, 3, 4])
        y: Tensor = self.plain(x).sigmoid() ** torch.tensor([2.0, 1, 2, 3]) * self.gain
        return y


def convnet() -> nn.Module:
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3, padding=1),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.Conv2d(4, 4, (2, 3), padding="same", dilation=(1, 2), groups=2),
        nn.PReLU(4),
        nn.AvgPool2d(2, ceil_mode=True),
        nn.ConvTranspose2d(4, 6, 3, stride=2, padding=1, output_padding=1),
        nn.GroupNorm(2, 6),
        nn.AvgPool2d(3, 2, padding=1, count_include_pad=False),
        nn.SiLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(6, 3),
    )
    model(torch.randn(8, 3, 9, 9))  # gives the normalisation some statistics
    return model


def exported(
    tallow: Tallow, name: str, model: nn.Module, samples: list[Tensor], axes: dict[int, str]
) -> list[Case]:
    """Files from both exporters, traced on the first sample, with these axes left open."""
    ways: dict[str, dict[str, Any]] = {
        f"{name}-{opset}.onnx": {
            "dynamo": False,
            "opset_version": opset,
            "dynamic_axes": {"x": axes},
        }
        for opset in (14, 17, 20)
    }
    ways[f"{name}.onnx"] = {"dynamo": True, "dynamic_shapes": (axes,), "verbose": False}
    model.eval()
    cases = []
    for file, way in ways.items():
        torch.onnx.export(model, (samples[0],), tallow.folder / file, input_names=["x"], **way)
        for x in samples:
            with torch.no_grad():
                results = model(x)
            results = results if isinstance(results, tuple) else (results,)
            cases.append(Case(file, [x.numpy()], [y.numpy() for y in results]))
    return cases


def check_pytorch_mlp_and_its_gradients(tallow: Tallow) -> str:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Dropout(), nn.Linear(8, 3), nn.Softmax(1))
    x = torch.randn(5, 4)
    cases = exported(tallow, "mlp", model, [x, x[:1]], {0: "batch"})
    model(x).square().sum().backward()
    slopes = {name: np.asarray(w.grad) for name, w in model.named_parameters()}
    np.savez(tallow.folder / "slopes.npz", **slopes, allow_pickle=False)
    np.save(tallow.folder / "x.npy", x.numpy())
    tallow.run("""
        f, slopes = load("mlp-17.onnx"), load("slopes.npz")
        cost = sum(outputs(f)[0] ** 2) given ([inputs(f)[0]] = [load("x.npy")])
        assert len(variables(f)) == len(slopes)
        for name, slope in slopes.items() {
          assert allclose(grad(cost, variable(f, name)), slope, atol=1e-6), name
        }
    """)
    return assert_agreement(tallow, cases)


def check_a_step_moves_only_pytorchs_parameters(tallow: Tallow) -> None:
    torch.manual_seed(0)
    x, used = torch.randn(3, 4, 4), Buffered()
    for w in used.parameters():
        nn.init.normal_(w)
    used(torch.randn(8, 4, 4))
    # A fresh layer's statistics equal its weights, so the exporters store them once.
    fresh = nn.Sequential(nn.BatchNorm1d(4), nn.Tanh())
    for name, model in {"used": used, "fresh": fresh}.items():
        cases = exported(tallow, name, model, [x], {0: "batch"})
        model(x).square().mean().backward()
        torch.optim.SGD(model.parameters(), RATE).step()
        for case in cases:
            assert_same_step(tallow, case.file, x.numpy(), model(x).detach().numpy())


def check_pytorch_convnet(tallow: Tallow) -> str:
    torch.manual_seed(0)
    samples = [torch.randn(2, 3, 12, 14), torch.randn(1, 3, 9, 16)]
    axes = {0: "batch", 2: "height", 3: "width"}
    return assert_agreement(tallow, exported(tallow, "convnet", convnet(), samples, axes))


def check_pytorch_attention(tallow: Tallow) -> str:
    torch.manual_seed(0)
    axes = {0: "batch", 1: "length"}
    tokens = [torch.randint(11, (2, 5)), torch.randint(11, (3, 1))]
    cases = exported(tallow, "decoder", Attention(), tokens, axes)
    for file in {case.file for case in cases}:
        assert "-> f32[batch, length, 11]" in tallow.run(f'load("{file}")'), file
    encoder = nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True))
    samples = [torch.randn(2, 5, 8), torch.randn(3, 5, 8)]
    return assert_agreement(
        tallow, cases + exported(tallow, "encoder", encoder, samples, {0: "batch"})
    )


def check_pytorch_shape_arithmetic(tallow: Tallow) -> str:
    torch.manual_seed(0)
    samples = [torch.randn(2, 5, 6), torch.randn(1, 8, 6)]
    cases = exported(tallow, "arithmetic", Arithmetic(), samples, {0: "batch", 1: "length"})
    return assert_agreement(tallow, cases)


def minilm() -> str:
    if "TALLOW_MINILM" not in os.environ:
        raise SkipError("set TALLOW_MINILM to onnx/model.onnx of Xenova/all-MiniLM-L6-v2")
    return Path(os.environ["TALLOW_MINILM"]).absolute().as_posix()


def check_minilm(tallow: Tallow) -> str:
    runtime = onnxruntime.InferenceSession(minilm())
    names = [entry.name for entry in runtime.get_inputs()]
    cases = []
    for shape in ((2, 7), (1, 3)):
        tokens = np.random.default_rng(0).integers(1000, 30000, shape)
        inputs = [tokens, np.tri(*shape, k=2, dtype=np.int64), tokens % 2]
        expected = runtime.run(None, dict(zip(names, inputs, strict=True)))
        cases.append(Case(minilm(), inputs, expected))
    assert "-> f32[batch_size, sequence_length, 384]" in tallow.run(f'load("{minilm()}")')
    return assert_agreement(tallow, cases)
