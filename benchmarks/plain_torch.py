"""What a competent PyTorch user writes today: the baseline for inkdigit's training speed.

The data sits on the device as one tensor, so no DataLoader slows the baseline down.

    plain_torch.py NETWORK [--device cuda] [--graphs]   samples a second of a paper's or a tutorial's network
    plain_torch.py one-epoch [--device cuda]            the fastest published recipe for 99%
"""

import argparse
import json
import time

import torch
import torch.nn.functional as F
import tutorial_networks
from torch import nn

from inkdigit.datasets import load_dataset

BATCHES = {"lenet": 64, "network3": 10, "dropconnect": 128, "highway": 1000}
BATCHES |= dict.fromkeys(("LeNet", "Example", "Hogwild", "ConvNet"), 128)  # the tutorials' networks, under AdamW


def load(name: str, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    split = getattr(load_dataset("mnist"), name)
    return torch.tensor(split.images, device=device).unsqueeze(1) / 255, torch.tensor(split.labels, device=device)


class DropConnect(nn.Linear):
    """One weight mask per example, as in Wan et al. (2013)."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        keep = torch.rand(len(x), *self.weight.shape, device=x.device) < 0.5
        return torch.bmm(self.weight * keep, x.unsqueeze(2)).squeeze(2) + self.bias


def trunk(a: int, b: int, act: type[nn.Module]) -> list[nn.Module]:
    return [nn.Conv2d(1, a, 5), act(), nn.MaxPool2d(2), nn.Conv2d(a, b, 5), act(), nn.MaxPool2d(2), nn.Flatten()]


def network(name: str) -> nn.Module:
    if hasattr(tutorial_networks, name):
        return getattr(tutorial_networks, name)()
    if name == "highway":
        from inkdigit.models import get_recipe

        return get_recipe(name).network.build(28, 10).to(memory_format=torch.channels_last)
    if name == "lenet":
        return nn.Sequential(*trunk(20, 50, nn.Identity), nn.Linear(800, 500), nn.ReLU(), nn.Linear(500, 10))
    if name == "network3":
        head = [nn.Linear(640, 640), nn.ReLU(), nn.Dropout(), nn.Linear(640, 1000), nn.ReLU(), nn.Dropout()]
        return nn.Sequential(*trunk(20, 40, nn.ReLU), *head, nn.Linear(1000, 10))
    return nn.Sequential(*trunk(32, 64, nn.Identity), DropConnect(1024, 150), nn.ReLU(), nn.Linear(150, 10))


def now(device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def throughput(name: str, batch: int, device: str, graphs: bool, seconds: float) -> float:
    images, labels = load("train", device)
    model = network(name).to(device)
    optimiser = torch.optim.SGD(model.parameters(), 0.01, momentum=0 if name == "network3" else 0.9)
    if name == "highway" or hasattr(tutorial_networks, name):
        optimiser = torch.optim.AdamW(model.parameters(), capturable=graphs)

    def eager_step() -> None:
        pick = torch.randint(len(images), (batch,), device=device)
        optimiser.zero_grad()
        F.cross_entropy(model(images[pick]), labels[pick]).backward()
        optimiser.step()

    step = eager_step
    if graphs:
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                eager_step()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            eager_step()
        step = graph.replay
    for _ in range(min(5, 2000 // batch)):
        step()
    start, steps = now(device), 0
    while now(device) - start < seconds:
        for _ in range(200 if device == "cuda" else 1):
            step()
            steps += 1
    return steps * batch / (now(device) - start)


def one_epoch(device: str) -> dict[str, float]:
    """The sizes and settings published in tuomaso/train_mnist_fast: one epoch, one cycle. The second run counts."""
    (images, labels), (test_images, test_labels) = (
        (x.sub(0.1307).div(0.3081), y) for x, y in (load("train", device), load("test", device))
    )
    batches = list(zip(images.split(256), labels.split(256), strict=True))
    for share in (batches[:5] + batches[-1:], batches):
        start = now(device)
        model = nn.Sequential(
            nn.Conv2d(1, 24, 5),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Conv2d(24, 32, 3),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(800, 256),
            nn.ReLU(),
            nn.Linear(256, 10),
        ).to(device)
        adam = torch.optim.Adam(model.parameters(), 0.01, betas=(0.7, 0.9))
        cycle = torch.optim.lr_scheduler.OneCycleLR(adam, 0.01, len(batches), cycle_momentum=False)
        for x, y in share:
            adam.zero_grad()
            F.cross_entropy(model(x), y).backward()
            adam.step()
            cycle.step()
        spent = now(device) - start
    with torch.no_grad():
        answers = torch.cat([model(chunk).argmax(1) for chunk in test_images.split(500)])
    return {
        "train_seconds": round(spent, 3),
        "accuracy": round(100 * (answers == test_labels).float().mean().item(), 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["one-epoch", *BATCHES])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--graphs", action="store_true", help="replay each step as a CUDA graph")
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    if args.job == "one-epoch":
        print(json.dumps(one_epoch(args.device)))
    else:
        rate = throughput(args.job, BATCHES[args.job], args.device, args.graphs, args.seconds)
        print(json.dumps({"samples_per_second": rate}))
