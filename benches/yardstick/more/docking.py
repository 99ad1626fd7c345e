"""A cross product of two rows: the float32 Coulomb energy of 25 ligand and 120 pocket atoms."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 3, "large": 4_000}


def inputs(rng, n):
    columns = []
    for atoms, spread in ((25, 3.0), (120, 8.0)):
        splits = poisson_splits(rng, n, atoms, least=1)
        columns.append(rows(rng.normal(0, spread, (splits[-1], 3)), splits, np.float32))
        columns.append(rows(rng.normal(0, 0.3, splits[-1]), splits, np.float32))
    return *columns, 0.5


def kernel(ligands, ligand_charges, pockets, pocket_charges, softening):
    energies = []
    for ligand, q, pocket, p in zip(ligands, ligand_charges, pockets, pocket_charges):
        offsets = ligand[:, None, :] - pocket[None, :, :]
        distances = np.sqrt((offsets**2).sum(axis=2) + softening)
        energies.append(np.sum(np.outer(q, p) / distances))
    return np.array(energies)


def by_hand(ligand, splits, q, _q_splits, pocket, pocket_splits, p, _p_splits, softening):
    energies, soft = np.empty(len(splits) - 1, np.float32), np.float32(softening)
    for pose in prange(len(energies)):
        start, stop = pocket_splits[pose], pocket_splits[pose + 1]
        xyz, charges = pocket[start:stop].ravel(), p[start:stop]
        energy = np.float32(0)
        for i in range(splits[pose], splits[pose + 1]):
            x, y, z = ligand[i, 0], ligand[i, 1], ligand[i, 2]
            potential = np.float32(0)
            for j in range(len(charges)):
                dx, dy, dz = x - xyz[3 * j], y - xyz[3 * j + 1], z - xyz[3 * j + 2]
                potential += charges[j] / np.sqrt(dx * dx + dy * dy + dz * dz + soft)
            energy += q[i] * potential
        energies[pose] = energy
    return energies
