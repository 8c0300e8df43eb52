"""A scatter plot of the learnt state embeddings."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.decomposition import PCA


def plot_embeddings(z: np.ndarray, labels: np.ndarray, true_states: np.ndarray | None) -> Figure:
    """Plot `z`, or its first two principal components, coloured by `labels` and `true_states`."""
    points = PCA(2, random_state=0).fit_transform(z) if z.shape[1] > 2 else z
    palette = np.concatenate([colormaps[name](np.arange(20)) for name in ("tab20", "tab20b")])
    panels = {f"{len(np.unique(labels))} abstract states": labels}
    if true_states is not None:
        unique_states, state_indices = np.unique(true_states, return_inverse=True)
        panels[f"{len(unique_states)} true states"] = state_indices
    figure = Figure((4 * len(panels), 4), layout="constrained")
    for position, (title, groups) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), position, title=title, xticks=[], yticks=[])
        colours = palette[7 * groups % len(palette)]  # the stride separates similar hues
        axes.scatter(points[:, 0], points[:, -1], 5, colours, linewidths=0)
    return figure
