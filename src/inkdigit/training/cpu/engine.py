"""The CPU engine: it plans a step once, then feeds batches to the threads that replay it."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from inkdigit.augment.cpu import samples
from inkdigit.augment.draws import MASK_STREAM, draw, sample_indices, stream_key
from inkdigit.training.cpu import routines
from inkdigit.training.cpu.layer import Maps
from inkdigit.training.cpu.operations import Chain
from inkdigit.training.cpu.program import Program, blocks, zeros
from inkdigit.training.cpu.tracing import trace
from inkdigit.training.cpu.translation import mask_count, translate
from inkdigit.training.cpu.updates import SETTINGS_SHAPE, Updater
from inkdigit.training.engine import TrainingJob

MAX_LANES = 8
LANE_SAMPLES = 8  # the fewest samples that repay a lane's own copy of the convolutions' gradients
BLOCK_SAMPLES = 8192  # drawn at a time


class CpuEngine:
    """Trains one network on as many threads as PyTorch would use. The result does not depend on their number."""

    name, reason = "CPU kernels", "the network is one chain of layers that have kernels"

    def __init__(self, job: TrainingJob) -> None:
        """Plan the step, or raise `UnsupportedError`."""
        self.job, (self.member,) = job, job.members
        chain = trace(self.member.network, job.side_px)
        batch, masks = job.recipe.batch_size, mask_count(chain.operations)
        # All that changes from step to step is in one record.
        fields = [
            ("keys", np.int64, (masks, batch)),
            ("labels", np.int32, (batch,)),
            ("settings", np.float32, SETTINGS_SHAPE),
            ("pixels", np.uint8, (batch, job.side_px, job.side_px)),
        ]
        self.records = zeros(max(1, BLOCK_SAMPLES // batch), dtype=np.dtype(fields, align=True))
        self.record = zeros(1, dtype=self.records.dtype)
        self.cursor = np.zeros(1, np.int64)
        self.scores = zeros(batch, 2)
        self.updater = Updater(job, self.record["settings"][0])
        self.program = Program(lanes=min(MAX_LANES, max(2, batch // LANE_SAMPLES)))
        self._plan(chain)
        self._draw(0, slice(0, 1))  # compiles or loads the augmentation's kernels

    def advance(self, start: int, stop: int) -> NDArray[np.float64]:
        """Take steps `start` up to `stop`, and return their mean loss and accuracy."""
        threads = min(torch.get_num_threads(), self.program.lanes)
        totals = np.zeros(2)
        # Velocities of dead units decay into denormal numbers, which are slow. The setting is each thread's own.
        with ThreadPoolExecutor(threads, initializer=torch.set_flush_denormal, initargs=(True,)) as pool:
            for steps in blocks(slice(start, stop), len(self.records)):
                count = steps.stop - steps.start
                list(pool.map(partial(self._draw, steps.start), blocks(slice(0, count), -(-count // threads))))
                self.cursor[0], self.scores[:] = 0, 0
                list(pool.map(lambda replay: replay(), self.program.replayers(count, threads)))
                totals += self.scores.mean(0, dtype=np.float64)
        return totals[None] / (stop - start)

    def state(self) -> dict[str, torch.Tensor]:
        """Return the live weights, with their moments and averages."""
        return {f"weights.{number}": torch.from_numpy(each.values) for number, each in enumerate(self.updater.weights)}

    def load(self, state: dict[str, torch.Tensor]) -> None:
        """Copy `state` in place, since the plan holds the arrays' addresses."""
        for name, live in self.state().items():
            live.copy_(state[name])

    def networks(self) -> list[nn.Module]:
        """Return the one network."""
        self.updater.write_back()
        return [self.member.network]

    def _draw(self, first_step: int, span: slice) -> None:
        """Fill some of the records, of which record 0 is for `first_step`."""
        job, seed, augmentation, records = self.job, self.member.seed, self.member.augmentation, self.records[span]
        start, stop, batch = first_step + span.start, first_step + span.stop, job.recipe.batch_size
        positions = np.arange(start * batch, stop * batch)
        indices = sample_indices(seed, positions, augmentation.size(len(job.train)))
        records["pixels"] = samples(augmentation, job.train.images, indices, seed).reshape(records["pixels"].shape)
        records["labels"] = job.train.labels[indices % len(job.train)].reshape(-1, batch)
        records["settings"] = self.updater.schedule(start, stop)
        sample_keys = draw(stream_key(seed, MASK_STREAM), positions.reshape(-1, 1, batch))
        records["keys"] = draw(sample_keys, np.arange(records["keys"].shape[1])[:, None])

    def _plan(self, chain: Chain) -> None:
        job, program, batch = self.job, self.program, self.job.recipe.batch_size
        mean, divisor = chain.mean.numpy(), np.array([chain.divisor], np.float32)
        pixels = Maps(zeros(batch, job.side_px, job.side_px, 1), None, 1)
        layers = translate(chain.operations, program, self.updater, pixels, self.record["keys"][0])
        logits, smoothing = layers[-1].out, np.array([job.recipe.label_smoothing], np.float32)

        program.add(0, routines.fetch, self.record, self.records, self.cursor, self.record.nbytes // 4)
        for layer in layers:
            layer.prepare()
        program.barrier()
        for lane, span in program.shares(batch):
            drawn = self.record["pixels"][0, span]
            program.add(lane, routines.scale_pixels, pixels.values[span], drawn, mean, divisor, len(drawn), mean.size)
        for layer in layers:
            layer.forward()
        for lane, span in program.shares(batch):
            labels = self.record["labels"][0, span]
            operands = logits.grad[span], self.scores[span], logits.values[span], labels, smoothing, job.loss_weights
            program.add(lane, routines.cross_entropy, *operands, len(labels), logits.channels, logits.width, batch)
        for layer in reversed(layers):
            layer.backward()
        program.barrier()
        for layer in layers:
            layer.gather()
        program.barrier()
        for layer in layers:
            layer.update()
        self.updater.finish(program)
        program.finish()
