"""Jobs with several models or phases, for test_models.py and test_phases.py.

usage: several_models.py JOB
"""

import contextlib
import copy
import json
import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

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
    """Train a policy beside three other models. As in DPO, the reference is frozen only by no_grad.
    The critic passes gradients on, and the average never runs. Adafactor's temporaries are larger
    than its state."""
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
    """Each model has a backward pass and an optimizer of its own. Plain SGD allocates no
    tensors."""
    policy, critic = Policy().cuda(), Critic(2).cuda()
    optimizers = torch.optim.AdamW(critic.parameters()), torch.optim.SGD(policy.parameters())
    for _ in range(6):
        made = policy(batch())
        for optimizer, rows in zip(optimizers, (made.detach(), made), strict=True):
            optimizer.zero_grad()
            critic(rows).sum().backward()
            optimizer.step()


def distributed():
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    model = nn.parallel.DistributedDataParallel(Policy().cuda())
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        model(batch()).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.distributed.destroy_process_group()


class Decoder(Policy):
    pass


@torch.no_grad()
def pipeline():
    """Generate images. Each takes two calls of each of two encoders, ten calls of a denoiser and
    one call of a decoder. All the models launch the same kernels."""
    with torch.device("cuda"):
        encoders, denoiser, decoder = [Critic(2), Critic(2)], Policy(16), Decoder(8)
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(21)]
    for mark in marks[:-1]:
        mark.record()
        rows = sum(encoder(batch()) for _ in range(2) for encoder in encoders)
        for _ in range(10):
            rows = denoiser(rows)
        decoder(rows).cpu()
    marks[-1].record()
    torch.cuda.synchronize()
    print(json.dumps(marks[10].elapsed_time(marks[20]) / 10))


@torch.inference_mode()
def evaluate(model):
    model(batch())


def inside_a_function():
    """A reentrant checkpoint runs the model with autograd's recording off, as compiled code
    does."""
    model = Policy().cuda()
    for _ in range(3):
        views = [checkpoint(model, batch().requires_grad_(), use_reentrant=True) for _ in range(2)]
        (views[0] * views[1]).sum().backward()
    evaluate(model)


def line_search():
    """L-BFGS makes several backward passes and updates in each step."""
    model, rows = Policy(1).cuda(), torch.randn(8, WIDTH).cuda()
    optimizer = torch.optim.LBFGS(
        model.parameters(), max_iter=3, tolerance_grad=-1, tolerance_change=-1
    )

    def closure():
        optimizer.zero_grad()
        loss = (model(rows) - 1).square().mean()
        loss.backward()
        return loss

    for _ in range(4):
        optimizer.step(closure)


def language_model():
    """Train with the loss computed in chunks of growing size, each with its own backward pass. Then
    generate tokens."""
    import transformers

    config = transformers.GPT2Config(
        n_layer=2, n_embd=WIDTH, n_head=4, vocab_size=4096, eos_token_id=None
    )
    model, tokens = transformers.GPT2LMHeadModel(config).cuda(), torch.zeros(1, ROWS).long().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        hidden = model.transformer(tokens, use_cache=False).last_hidden_state[0]
        parts = hidden.detach().split([32, 64, ROWS - 96])
        for part in parts:
            model.lm_head(part.requires_grad_()).logsumexp(1).sum().backward()
        hidden.backward(torch.cat([part.grad for part in parts]))
        optimizer.step()
        optimizer.zero_grad()

    def stop(tokens, scores):
        """End the generation, because simgpu does not compute the flag on which generate would
        stop."""
        if tokens.shape[1] == 12:
            raise EOFError
        return scores

    with contextlib.suppress(EOFError):
        model.eval().generate(tokens[:, :8], max_new_tokens=8, logits_processor=[stop])


def too_long():
    """Run out of memory in the first forward pass, after many identical layers."""
    with torch.device("cuda"):
        Policy(400)(torch.zeros(8 * ROWS, WIDTH))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
