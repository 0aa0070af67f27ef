"""JAX: device random numbers, a convolution inside a scan, a while loop and an FFT."""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["XLA_FLAGS"] = "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0"
import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def evolve(field, kernel):
    def step(state, _):
        state = jnp.tanh(jax.lax.conv(state, kernel, (1, 1), "SAME"))
        return state, state.mean()

    field, means = jax.lax.scan(step, field, length=6)
    field = jax.lax.while_loop(lambda state: jnp.abs(state).max() > 0.1, lambda state: state / 2, field)
    return jnp.abs(jnp.fft.fft2(field)), means


first, second = jax.random.split(jax.random.key(0))
spectrum, means = evolve(jax.random.normal(first, (2, 4, 32, 32)), jax.random.normal(second, (4, 4, 3, 3)))
print(np.asarray(spectrum).sum(), np.asarray(means).sum())
