"""Loading of a trained policy from a run directory."""

from structent_rl.common.policy import Policy
from structent_rl.runs import global_rng, training
from structent_rl.runs.methods import get_policy_class
from structent_rl.runs.run_directory import PathLike, RunDirectory


def load_policy(run_directory: PathLike) -> Policy:
    """Load the greedy policy of the checkpoint in `run_directory`, on the CPU.

    No environment is created, except for a version 1 checkpoint, which stores no spaces.
    """
    directory = RunDirectory(run_directory)
    method, config = directory.read_config()
    state = directory.read_policy_state()
    if state is None:
        with training.open_learner(run_directory) as (learner, _):
            state = learner.export_policy()
    # Initialising the networks draws random numbers.
    with global_rng.use_seed(config.seed), directory.report_config_mismatch():
        return get_policy_class(method)(config, state)
