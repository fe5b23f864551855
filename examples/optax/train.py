"""Fits a small network to a sine with JAX and optax, and watches every step."""

import jax
import jax.numpy as jnp
import optax

import libmonitor

STEPS = 200
Parameters = list[dict[str, jax.Array]]

optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(1e-2))


def initial_parameters(key: jax.Array) -> Parameters:
    shapes = [(1, 32), (32, 32), (32, 1)]
    return [
        {"weight": jax.random.normal(key, shape) / shape[0] ** 0.5, "bias": jnp.zeros(shape[1])}
        for key, shape in zip(jax.random.split(key, len(shapes)), shapes, strict=True)
    ]


def loss_of(parameters: Parameters, x: jax.Array) -> jax.Array:
    y = x
    for layer in parameters[:-1]:
        y = jnp.tanh(y @ layer["weight"] + layer["bias"])
    y = y @ parameters[-1]["weight"] + parameters[-1]["bias"]
    return jnp.mean((y - jnp.sin(x)) ** 2)


@jax.jit
def train_step(
    parameters: Parameters, state: optax.OptState, key: jax.Array
) -> tuple[Parameters, optax.OptState, jax.Array, Parameters]:
    """Returns the unclipped gradients too, since a run is called outside jit."""
    batch = jax.random.uniform(key, (64, 1), minval=-3, maxval=3)
    loss, gradients = jax.value_and_grad(loss_of)(parameters, batch)
    updates, state = optimizer.update(gradients, state)
    return optax.apply_updates(parameters, updates), state, loss, gradients


def main() -> None:
    parameters = initial_parameters(jax.random.key(0))
    state = optimizer.init(parameters)
    with libmonitor.Run("optax") as run:
        for step in range(STEPS):
            parameters, state, loss, gradients = train_step(parameters, state, jax.random.key(step))
            run.step(gradients, weights=parameters, optimizer_state=state, loss=loss)
    print(f"last loss {loss:.6g}, last gradient norm {optax.tree.norm(gradients):.6g}")


if __name__ == "__main__":
    main()
