"""Tries a network that the package has not tested, so that a fault shows before the first step."""

import copy

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from inkdigit.augment.device import as_presented
from inkdigit.core.errors import UsageError
from inkdigit.core.model_file import open_session
from inkdigit.models.custom.files import explained
from inkdigit.models.export import Classifier, to_onnx
from inkdigit.training import networks
from inkdigit.training.engine import TrainingJob

IMAGES = 16
CPU = torch.device("cpu")


def check_network(job: TrainingJob) -> None:
    """Refuse a network that cannot learn the job's classes, or whose model file would not compute what it does."""
    network = copy.deepcopy(job.members[0].network)
    with networks.own_random_state(CPU):
        _check_step(job, network)
    classifier = Classifier(network, job.members[0].augmentation)
    images = job.train.images[:IMAGES]
    try:
        expected = networks.predict(classifier, CPU, images)
        with networks.own_random_state(CPU):
            session = open_session(to_onnx(classifier), threads=1)
        # Alone and together, since the file must take a batch of any size.
        found = [session.run(None, {"pixels": batch.astype(np.float32)})[0] for batch in (images[:1], images)]
    except Exception as error:  # The exporter's and the runtime's errors share no narrower base.
        raise UsageError(
            f"{job.recipe.name} cannot be stored as an ONNX model that takes a batch of any size: {explained(error)}"
        ) from error
    if not all(np.allclose(each, expected[: len(each)], rtol=1e-3, atol=1e-4) for each in found):
        raise UsageError(
            f"a model file would not give the answers of {job.recipe.name}: after `eval()` it must not be random"
            " (give F.dropout `training=self.training`), branch on values, or mix the images of a batch"
        )


def _check_step(job: TrainingJob, network: nn.Module) -> None:
    name, batch = job.recipe.name, job.train.take(np.arange(job.recipe.batch_size)[:256] % len(job.train))
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise UsageError(f"{name} has no weights to train")
    pixels = as_presented(job.members[0].augmentation, torch.tensor(batch.images).float())[:, None]
    try:
        with torch.enable_grad():
            logits = network.train()(pixels)
            if logits.shape != (len(batch), job.class_count):
                raise UsageError(
                    f"{name} gives scores of shape {tuple(logits.shape)} for {len(batch)} images, but the data has"
                    f" {job.class_count} classes; a constructor's argument `num_classes` is set to that number"
                )
            if not logits.isfinite().all():
                raise UsageError(f"{name} gives scores that are not finite, before any training")
            functional.cross_entropy(logits, torch.tensor(batch.labels)).backward()
    except UsageError:
        raise
    except Exception as error:  # A user's code can raise anything.
        raise UsageError(f"{name} fails in a training step: {explained(error)}") from error
