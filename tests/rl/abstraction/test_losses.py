import numpy as np
import pytest
import torch
from gymnasium import spaces
from sklearn.metrics import adjusted_mutual_info_score

import structent
import structent_rl as rl
from structent_rl.abstraction.networks import TransitionBatch
from structent_rl.abstraction.objectives import OBJECTIVES
from structent_rl.abstraction.similarities import SIMILARITIES


def make_ring_transitions(z):
    """Split the rows of `z` into two directed rings. Only the second has a reward."""
    size = len(z) // 2
    successors = torch.cat([torch.arange(size).roll(-1), size + torch.arange(size).roll(-1)])
    actions, rewards = torch.zeros(len(z), dtype=torch.long), (torch.arange(len(z)) >= size).float()
    return TransitionBatch(z, actions, rewards, z[successors], z, z[successors])


@pytest.mark.parametrize("name", sorted(set(SIMILARITIES) - {"embedding"}))
def test_a_learnt_similarity_separates_rings_with_equidistant_embeddings(name):
    torch.manual_seed(0)
    z, rings = torch.eye(12), np.arange(12) // 6
    transitions, similarity = make_ring_transitions(z), SIMILARITIES[name](12)
    optimizer = torch.optim.Adam(similarity.parameters(), 0.01)
    for _ in range(200):
        sample = torch.randint(12, (48,))
        optimizer.zero_grad()
        similarity.loss(TransitionBatch(*(field[sample] for field in transitions))).backward()
        optimizer.step()
    sources, targets = structent.knn_graph(similarity(z), 2, similarity.metric).nonzero()
    assert len(sources) >= 24
    assert (rings[sources] == rings[targets]).all()


@pytest.mark.parametrize("name", OBJECTIVES)
@pytest.mark.parametrize("is_discrete", [True, False])
def test_each_objective_makes_the_embedding_encode_the_position(name, is_discrete):
    torch.manual_seed(0)
    action_space = spaces.Discrete(2) if is_discrete else spaces.Box(-1, 1, (1,))
    encoder = rl.Encoder(spaces.Box(0, 1, (6,)), 2)
    objective = OBJECTIVES[name](2, (6,), action_space)
    optimizer = torch.optim.Adam([*encoder.parameters(), *objective.parameters()], 0.01)

    def observe_cells(cells):
        return torch.eye(6)[cells] + 0.15 * torch.randn(len(cells), 6)

    def compute_ami():
        cells = torch.arange(6).repeat(20)
        labels = rl.abstract(encoder(observe_cells(cells)), k=19, effort="fast").labels
        return adjusted_mutual_info_score(cells, labels)

    initial_ami = compute_ami()
    for _ in range(150):
        cells, moves_right = torch.randint(6, (128,)), torch.randint(2, (128,))
        inputs, next_inputs = observe_cells(cells), observe_cells((cells + 2 * moves_right - 1) % 6)
        actions = moves_right if is_discrete else 2.0 * moves_right[:, None] - 1
        z, next_z = encoder(inputs), encoder(next_inputs)
        losses = objective(TransitionBatch(z, actions, cells * 0.0, next_z, inputs, next_inputs))
        optimizer.zero_grad()
        sum(losses.values()).backward()
        optimizer.step()
    assert compute_ami() > max(0.85, initial_ami + 0.1)
