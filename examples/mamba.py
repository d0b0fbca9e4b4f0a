"""A network with one Mamba layer, for the weights in mamba.safetensors."""

import torch
from torch import nn
from torch.nn.functional import silu, softplus


class Mamba(nn.Module):
    """Gu and Dao's selective state space, with its scan written as a loop."""

    def __init__(self, width, modes=4, taps=4):
        super().__init__()
        inner = 2 * width
        self.in_proj = nn.Linear(width, 2 * inner, bias=False)
        self.conv = nn.Conv1d(inner, inner, taps, groups=inner, padding=taps - 1)
        self.x_proj = nn.Linear(inner, 1 + 2 * modes, bias=False)
        self.dt_proj = nn.Linear(1, inner)
        self.A_log = nn.Parameter(torch.zeros(inner, modes))
        self.D = nn.Parameter(torch.ones(inner))
        self.out_proj = nn.Linear(inner, width, bias=False)

    def forward(self, xs):
        inputs, gates = self.in_proj(xs).chunk(2, -1)
        inputs = silu(self.conv(inputs.transpose(1, 2))[..., : xs.shape[1]].transpose(1, 2))
        rates, modes = -self.A_log.exp(), self.A_log.shape[1]
        state, outputs = xs.new_zeros(len(xs), *rates.shape), []
        for u in inputs.unbind(1):
            dt, write, read = self.x_proj(u).split([1, modes, modes], -1)
            dt = softplus(self.dt_proj(dt))
            state = (dt[..., None] * rates).exp() * state + (dt * u)[..., None] * write[:, None]
            outputs.append((state * read[:, None]).sum(-1) + u * self.D)
        return self.out_proj(torch.stack(outputs, 1) * silu(gates))


class Net(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.embed, self.norm = nn.Embedding(2, width), nn.RMSNorm(width, 1e-5)
        self.mamba = Mamba(width)
        self.head = nn.Sequential(nn.RMSNorm(width, 1e-5), nn.Linear(width, 2, bias=False))

    def forward(self, tokens):
        xs = self.embed(tokens)
        return self.head(xs + self.mamba(self.norm(xs)))[:, -1]
