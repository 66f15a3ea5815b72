"""Times the sampler, the ODE solver, FFTs and `topk` beside their peers, and two peaks of memory.

    python science.py --tallow BINARY [--data POSTERIORDB] [nuts] [odeint] [fft] [topk] [memory]

Compiling is left out on both sides. `nuts` needs the folder of posteriordb's three data files.
"""

import argparse
import json
import os
import subprocess
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
import torch
from jax.experimental.ode import odeint
from numpyro import diagnostics, infer
from numpyro import distributions as dist

from compare import duration
from scale import peak_bytes

ROOT = Path(__file__).resolve().parents[1]
CHAINS, DRAWS, RUNS = 2, 2000, 5
# Samplers take turns until this many seconds have passed.
SAMPLING_SECONDS = 20
BEST = """
def best(work) {
  def run(count) { start = clock(); for i in range(count) { work() }; return clock() - start }
  count = 1
  while run(count) < 0.05 or run(count) < 0.05 { count *= 2 }
  return min([run(count) / count for i in range(5)])
}
"""
Density = Callable[[Any], Any]


def in_tallow(options: argparse.Namespace, script: str) -> Any:
    """What the script prints, as JSON."""
    return json.loads(subprocess.check_output([options.tallow, "-e", BEST + script]))


def best(work: Callable[[], object]) -> float:
    work()
    count = 1
    while timeit.timeit(work, number=count) < 0.05:
        count *= 2
    return min(timeit.repeat(work, number=count, repeat=5)) / count


def table(*heads: str) -> None:
    print("\n| " + " | ".join(heads) + " |\n|---" + "|--:" * (len(heads) - 1) + "|")


def row(name: str, *seconds: float) -> None:
    """The peers' times, and then Tallow's."""
    lead = min(seconds[:-1]) / seconds[-1]
    print(f"| {name} | {' | '.join(map(duration, seconds))} | {lead:.2f}x |", flush=True)


def eight_schools(data: dict[str, Any]) -> tuple[Density, Any]:
    def logp(q: Any) -> Any:
        z, mu, tau = q[:8], q[8], jnp.exp(q[9])
        prior = dist.Normal().log_prob(z).sum() + dist.Normal(0, 5).log_prob(mu)
        fit = dist.Normal(mu + tau * z, data["sigma"]).log_prob(data["y"]).sum()
        return prior + dist.Cauchy(0, 5).log_prob(tau) + q[9] + fit

    return logp, jnp.zeros(10)


def garch(data: dict[str, Any]) -> tuple[Density, Any]:
    def logp(q: Any) -> Any:
        mu, alpha0, alpha1 = q[0], jnp.exp(q[1]), jax.nn.sigmoid(q[2])
        beta1, soft = (1 - alpha1) * jax.nn.sigmoid(q[3]), jax.nn.softplus

        def step(variance: Any, y: Any) -> Any:
            return alpha0 + alpha1 * (y - mu) ** 2 + beta1 * variance, variance

        variances = jax.lax.scan(step, data["sigma1"] ** 2, data["y"])[1]
        volume = q[1] - soft(-q[2]) - 2 * soft(q[2]) - soft(-q[3]) - soft(q[3])
        return volume + dist.Normal(mu, jnp.sqrt(variances)).log_prob(data["y"]).sum()

    return logp, jnp.zeros(4)


def predation(z: Any, _: Any, theta: Any) -> Any:
    return jnp.stack([(theta[0] - theta[1] * z[1]) * z[0], (theta[3] * z[0] - theta[2]) * z[1]])


def hudson_lynx_hare(data: dict[str, Any]) -> tuple[Density, Any]:
    times, counts = np.r_[0.0, data["ts"]], np.vstack([data["y_init"], data["y"]])
    means, spreads = np.array([1, 0.05, 1, 0.05]), np.array([0.5, 0.05, 0.5, 0.05])

    def logp(q: Any) -> Any:
        theta, start, sigma = jnp.split(jnp.exp(q), [4, 6])
        z = odeint(predation, start, times, theta, rtol=1e-5, atol=1e-3, mxstep=500)
        prior = dist.Normal(means, spreads).log_prob(theta).sum()
        prior += dist.LogNormal(np.log(10)).log_prob(start).sum()
        prior += dist.LogNormal(-1).log_prob(sigma).sum()
        return prior + q.sum() + dist.LogNormal(jnp.log(z), sigma).log_prob(counts).sum()

    return logp, jnp.log(jnp.array([0.5, 0.03, 0.8, 0.03, 30, 5, 0.5, 0.5]))


def in_numpyro(logp: Density, init: Any, seed: int) -> list[tuple[float, Any]]:
    """Each chain has a core of its own, and the whole run is one compiled function."""
    begin, advance = infer.hmc.hmc(potential_fn=lambda q: -logp(q), algo="NUTS")

    def step(state: Any, _: None) -> Any:
        state = advance(state)
        return state, state.z

    def chain(key: Any) -> Any:
        state = begin(init, num_warmup=1000, rng_key=key)
        return jax.lax.scan(step, state, length=1000 + DRAWS)[1][1000:]

    def timed(keys: Any) -> tuple[float, Any]:
        start = time.perf_counter()
        draws = np.asarray(run(keys))
        return time.perf_counter() - start, draws

    keys = jax.random.split(jax.random.PRNGKey(seed), (RUNS, CHAINS))
    run = jax.pmap(chain).lower(keys[0]).compile()
    return [timed(own) for own in keys]


def rate(runs: list[tuple[float, Any]]) -> float:
    """The least effective size of any parameter in the median run, over the best time."""
    sizes = [diagnostics.effective_sample_size(np.asarray(draws)).min() for _, draws in runs]
    return float(np.median(sizes) / min(seconds for seconds, _ in runs))


def nuts(options: argparse.Namespace) -> None:
    table("Effective draws a second", "NumPyro", "Tallow", "lead")
    for model in (eight_schools, garch, hudson_lynx_hare):
        path = options.data / f"{model.__name__}.json"
        data = {key: np.array(x, float) for key, x in json.loads(path.read_text()).items()}
        script = f"""use {json.dumps(str(ROOT / "tests/posteriordb/models.tl"))}
        model = {model.__name__}(load({json.dumps(str(path))}))
        fn run() = nuts(model.logp, model.init, draws={DRAWS}, chains={CHAINS}).draws
        run();
        def timed() {{
          start = clock(); draws = run(); seconds = clock() - start
          columns = [reshape(x, ({CHAINS}, {DRAWS}, -1)) for x in leaves(draws)]
          return seconds, concatenate(columns, 2)
        }}
        print(json([timed() for _ in range({RUNS})]))"""
        start = time.perf_counter()
        turns: list[tuple[Any, Any]] = []
        while time.perf_counter() - start < SAMPLING_SECONDS:
            seed = len(turns)
            seeded = f"seed({seed})\n{script}"
            turns.append((in_numpyro(*model(data), seed), in_tallow(options, seeded)))
        theirs, ours = (rate([run for turn in turns for run in turn[side]]) for side in (0, 1))
        print(f"| {model.__name__} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.2f}x |")


def ode(options: argparse.Namespace) -> None:
    def cost(theta: Any) -> Any:
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(lambda t, z, theta: predation(z, t, theta)),
            diffrax.Dopri5(),
            *(0.0, 20.0, None, jnp.array([30.0, 5.0]), theta),
            saveat=diffrax.SaveAt(ts=jnp.arange(21.0)),
            stepsize_controller=diffrax.PIDController(rtol=1e-8, atol=1e-8),
        )
        return jnp.log(solution.ys).sum()

    rates = [0.55, 0.028, 0.8, 0.024]
    script = f"""def cost(p) {{
      def slope(z, t) = [(p[0] - p[1] * z[1]) * z[0], (p[3] * z[0] - p[2]) * z[1]]
      return sum(log(odeint(slope, [30, 5], arange(21), rtol=1e-8, atol=1e-8)))
    }}
    fn solution(p: f64[4]) = cost(p)
    fn slopes(p: f64[4]) = grad(cost(p), p)
    rates = array({rates})
    print(json([(best(lambda: f(rates)), f(rates)) for f in (solution, slopes)]))"""
    table("Predators and prey", "Diffrax", "Tallow", "lead")
    peers, theta = (
        {"solution": jax.jit(cost), "gradient": jax.jit(jax.grad(cost))},
        jnp.array(rates),
    )
    for (name, peer), (ours, result) in zip(peers.items(), in_tallow(options, script), strict=True):
        np.testing.assert_allclose(result, peer(theta), rtol=1e-4)
        row(name, best(partial(lambda f: f(theta).block_until_ready(), peer)), ours)


def on_values_and_in_a_fn(options: argparse.Namespace, data: str, call: str) -> float:
    """The slower of the two."""
    script = f"""x = {data}
    shared held = x
    fn f() {{ x = held; return {call} }}
    print(json(max([best(lambda: {call}), best(f)])))"""
    return float(in_tallow(options, script))


def fft(options: argparse.Namespace) -> None:
    table("Transform", "SciPy", "Tallow", "lead")
    rng = np.random.default_rng(0)
    cases: list[tuple[str, tuple[int, ...]]] = [("fft", (n,)) for n in (64, 4096, 10007, 1 << 20)]
    cases += [("rfft", (100_000,)), ("rfft", (1000, 500)), ("fft2", (512, 512))]
    for name, shape in cases:
        x, data = rng.standard_normal(shape), f"normal({shape})"
        if name != "rfft":
            x, data = x + 1j * x[::-1], f"{data} + 1j * {data}"
        peer = min(best(partial(getattr(scipy.fft, name), x, workers=n)) for n in (1, -1))
        ours = on_values_and_in_a_fn(options, data, f"{name}(x)")
        row(f"`{name}`, {' x '.join(map(str, shape))}", peer, ours)


def topk(options: argparse.Namespace) -> None:
    table("`topk` in `f32`", "PyTorch", "Tallow", "lead")
    for shape, k in [((100,), 5), ((1_000_000,), 100), ((64, 50_000), 50), ((10_000, 64), 2)]:
        peer = best(partial(torch.topk, torch.randn(shape), k))
        ours = on_values_and_in_a_fn(options, f"normal({shape}, dtype=f32)", f"topk(x, {k})")
        row(f"{k} of {' x '.join(map(str, shape))}", peer, ours)


def memory(options: argparse.Namespace) -> None:
    loop = """def cost(k) {
      return sum(scan(lambda u, _: (u - k * sin(u), None), linspace(0, 1, 50000), length=5000)[0])
    }
    fn f(k: f64) = %s
    f(1e-4);"""
    blocks = """shared x = normal((8192, 64), dtype=f32)
    def weights(*shape) { shared w = normal(shape, std=0.02, dtype=f32); return w }
    layers = [(weights(64, 512), weights(512, 64)) for _ in range(24)]
    def block(h, w) = h + tanh(h @ w[0]) @ w[1]
    fn f() {
      h = x
      for w in layers { h = %s(h, w) }
      return grad(sum(h * h), layers)
    }
    f();"""
    table("Peak memory", "MB")
    for name, script in [
        ("A loop of 5,000 steps on 50,000 numbers", loop % "cost(k)"),
        ("Its `jvp`", loop % "jvp(cost(k), k, 1.0)"),
        ("The gradient of 24 blocks", blocks % "block"),
        ("The same, with `remat`", blocks % "remat(block)"),
    ]:
        escaped = script.replace("{", "{{").replace("}", "}}")
        print(f"| {name} | {peak_bytes(escaped, options.tallow, 0) / 1e6:.0f} |", flush=True)


def main() -> None:
    parts = {"nuts": nuts, "odeint": ode, "fft": fft, "topk": topk, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=[[], *parts])
    parser.add_argument("--tallow", required=True)
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={CHAINS}"
    jax.config.update("jax_enable_x64", True)
    for name in options.names or parts:
        if name == "nuts" and options.data is None:
            print("SKIPPED: `nuts` needs --data")
        else:
            parts[name](options)


if __name__ == "__main__":
    main()
