"""A few training steps in NVTX ranges. With the argument `spoilt`, the last backward pass meets a bad index."""

import sys

import torch
from torch.cuda import nvtx


class Tagger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.ones(100))

    def forward(self, features, chosen):
        scores = features * self.weights
        return scores.gather(1, chosen)


def train_step(model, features, chosen, spoilt):
    with nvtx.range("forward"):
        loss = model(features, chosen).sum()
    if spoilt:
        chosen.data[5].fill_(4321)
    with nvtx.range("backward"):
        loss.backward()
        value = loss.item()
    with nvtx.range("update"), torch.no_grad():
        model.weights.sub_(model.weights.grad, alpha=0.125)
    return value


def main():
    model = Tagger().cuda()
    for step in range(1, 4):
        with nvtx.range(f"step {step}"):
            features = torch.full((8, 100), float(step)).cuda()
            chosen = torch.zeros(8, 1, dtype=torch.long).cuda()
            print(train_step(model, features, chosen, step == 3 and "spoilt" in sys.argv))


main()
