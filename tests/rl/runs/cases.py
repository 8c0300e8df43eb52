"""Short runs that cover each learner's code paths."""

import structent_rl as rl

SMALL_RUN = {
    "steps": 120,
    "evaluations": 4,
    "eval_episodes": 2,
    "checkpoint_seconds": 0,
    "learning_starts": 20,
    "train_every": 4,
    "batch_size": 16,
    "buffer_size": 50,
    "hidden": (8,),
    "rollout": 32,
    "device": "cpu",
}
SISA = {"pretrain_updates": 2, "finetune_updates": 2, "tree_every": 4, "latent": 8, "strides": (2,)}
SISL = {"rediscover_every": 25, "landmarks": 32}
SHORT_EPISODES = {"env_kwargs": {"max_episode_steps": 17}}
ROOMS = "structent_rl/FourRooms-v0"

_OFFLINE = {"offline_steps": 100, "offline_batch_size": 32, "abstract_updates": 2}
_SISA, _SISL = SISA | SHORT_EPISODES, SISL | SHORT_EPISODES
# Name -> method, environment id, and settings besides SMALL_RUN.
CASES = {
    "sisa-offline": ("sisa", "structent_rl/VisualGridworld-v0", _SISA | _OFFLINE),
    "sisa-pixels-sac": ("sisa", "Dot-v0", SISA | {"crop": 10, "similarity": "contrastive"}),
    "sisa-pixels-dqn": (
        "sisa",
        "Dot-v0",
        SISA | {"env_kwargs": {"continuous": False}, "n_envs": 2},
    ),
    "sisa-ppo": ("sisa", "Pendulum-v1", _SISA | {"algo": "ppo"}),
    "sisl-dqn": ("sisl", ROOMS, _SISL),
    "sisl-sac": ("sisl", "Pendulum-v1", _SISL | {"latent": 2}),
    "sisl-ppo": ("sisl", "MountainCarContinuous-v0", _SISL | {"algo": "ppo"}),
    "sisl-paper": ("sisl", ROOMS, _SISL | {"preset": "paper"}),
    "flat": ("sisl", "Pendulum-v1", SHORT_EPISODES | {"flat": True, "flat_aids": False}),
    "sisl-3-envs": ("sisl", "CartPole-v1", SISL | {"n_envs": 3}),
}


def train_rooms(run, **settings):
    return rl.train("sisl", ROOMS, run, **SMALL_RUN | _SISL | settings)
