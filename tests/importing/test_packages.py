"""The recipes of docs/recipes.md and the policies of sb3-contrib, against the real packages."""

# ruff: noqa: E402

import re

import pytest

torch = pytest.importorskip("torch")

import numpy as np

import rncproof
from tests.importing.reference import ROOT, logits

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("short_comparisons")]

PAGE = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("package", ["mambapy", "minGRU_pytorch", "transformers"])
def test_a_recipe_agrees_with_its_package(package):
    pytest.importorskip(package)
    (recipe,) = (
        x for x in re.findall(r"```python\n(.*?)```", PAGE, re.S) if f"from {package}" in x
    )
    torch.manual_seed(0)
    exec(recipe, names := {"__name__": "recipe"})
    model, word = names["model"], "abbabaaab"
    indices = [0] * len(model.prefix) + [len(model.prefix) + "ab".index(x) for x in word]
    result = names["net"](torch.tensor([indices]))
    theirs = getattr(result, "logits", result)[0, -1].tolist()
    assert logits(model, word) == pytest.approx(theirs, abs=1e-5)


def agent(observations, actions, normalised=False):
    sb3_contrib, gymnasium = pytest.importorskip("sb3_contrib"), pytest.importorskip("gymnasium")
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    class Environment(gymnasium.Env):
        observation_space, action_space = observations(gymnasium.spaces), actions(gymnasium.spaces)

    environment = DummyVecEnv([Environment])
    if normalised:
        environment = VecNormalize(environment, clip_obs=1.5)
        environment.obs_rms.update(np.array([[0.0, 1, 0.5], [1, 0, 0], [0, 0, 0]]))
    settings = {"lstm_hidden_size": 3, "net_arch": [4], "ortho_init": False}
    return sb3_contrib.RecurrentPPO("MlpLstmPolicy", environment, seed=0, policy_kwargs=settings)


def actions_of(ppo, observations):
    state = None
    for observation in observations:
        action, state = ppo.predict(observation, state, deterministic=True)
        yield action


@pytest.mark.parametrize("kind", ["Discrete", "Box", "normalised"])
def test_a_policy_by_its_deterministic_action(kind):
    space = (lambda s: s.Discrete(3)) if kind == "Discrete" else (lambda s: s.Box(-1, 1, (3,)))
    ppo, word = agent(space, lambda s: s.Discrete(3), kind == "normalised"), [0, 2, 2, 1, 0, 1, 1]
    # With these, the action depends on the observations.
    for name, tensor in ppo.policy.named_parameters():
        tensor.data *= 0 if "bias" in name else 6
    observations = np.array(word) if kind == "Discrete" else np.eye(3, dtype=np.float32)[word]
    if kind == "normalised":
        observations = ppo.get_vec_normalize_env().normalize_obs(observations)
    theirs = [str(action) for action in actions_of(ppo, observations)]
    model = rncproof.convert(ppo.policy if kind == "Box" else ppo)
    assert [rncproof.run(model, word[: n + 1]) for n in range(len(word))] == theirs
    assert len(set(theirs)) > 1


def test_an_agent_that_was_saved_without_its_normalisation_is_refused(tmp_path):
    ppo = agent(lambda s: s.Box(-1, 1, (3,)), lambda s: s.Discrete(2), normalised=True)
    ppo.env.venv.envs[0].reset = lambda **_: (np.zeros(3, np.float32), {})
    ppo.learn(0).save(path := tmp_path / "agent.zip")
    for source in (path, type(ppo).load(path)):
        with pytest.raises(rncproof.InputError, match="trained behind a VecNormalize"):
            rncproof.convert(source)
    assert rncproof.convert(type(ppo).load(path, ppo.env)) == rncproof.convert(ppo)


def test_a_value_head_is_bounded_with_thresholds():
    ppo = agent(lambda s: s.Discrete(2), lambda s: s.Discrete(2))
    with pytest.raises(rncproof.InputError, match="give thresholds="):
        rncproof.convert(ppo, output_name="value")
    model = rncproof.convert(ppo, output_name="value", thresholds="-5 5", labels="out in out")
    start = torch.zeros(1, 1, 3), torch.zeros(1, 1, 3)
    theirs = ppo.policy.predict_values(torch.tensor([0, 1, 1]), start, torch.zeros(3))
    assert logits(model, [0, 1, 1]) == pytest.approx(theirs[-1].tolist(), abs=1e-6)


def test_other_actions_need_the_option_that_reads_them():
    for space, option in (
        (lambda s: s.MultiBinary(2), {"bits": True}),
        (lambda s: s.Box(-1, 1, (1,)), {"thresholds": "0"}),
    ):
        ppo = agent(lambda s: s.Discrete(2), space)
        with pytest.raises(rncproof.InputError, match=f"{next(iter(option))}="):
            rncproof.convert(ppo)
        *_, action = actions_of(ppo, np.array([1, 0]))
        label = "".join(str(int(x > 0)) for x in action)
        assert rncproof.run(rncproof.convert(ppo, **option), [1, 0]) == label
