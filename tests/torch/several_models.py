"""several_models.py JOB: jobs with more than one model, for test_models.py."""

import copy
import sys

import torch
from torch import nn

WIDTH, LAYERS, ROWS = 256, 4, 512


class Policy(nn.Module):
    def __init__(self, layers=LAYERS):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(layers))

    def forward(self, rows):
        for layer in self.layers:
            rows = layer(rows).relu()
        return rows


class Critic(Policy):
    pass


def batch():
    return torch.randn(ROWS, WIDTH, device="cuda")


def preference():
    """As in DPO, the reference is frozen only by no_grad. The critic passes gradients on, and the
    average never runs. Adafactor's temporaries are larger than its state."""
    with torch.device("cuda"):
        policy, reference, critic = Policy(), Policy(), Critic(1)
    average = copy.deepcopy(policy)
    optimizer = torch.optim.Adafactor(policy.parameters())
    for _ in range(4):
        rows = batch()
        chosen = policy(rows)
        with torch.no_grad():
            expected = reference(rows)
        critic(chosen - expected).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        with torch.no_grad():
            torch._foreach_lerp_(list(average.parameters()), list(policy.parameters()), 0.01)


def adversarial():
    """Each model has a backward pass and an optimizer of its own. Plain SGD makes no tensors."""
    policy, critic = Policy().cuda(), Critic(2).cuda()
    optimizers = torch.optim.AdamW(critic.parameters()), torch.optim.SGD(policy.parameters())
    for _ in range(6):
        made = policy(batch())
        for optimizer, rows in zip(optimizers, (made.detach(), made), strict=True):
            optimizer.zero_grad()
            critic(rows).sum().backward()
            optimizer.step()


def distributed():
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    model = nn.parallel.DistributedDataParallel(Policy().cuda())
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        model(batch()).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
