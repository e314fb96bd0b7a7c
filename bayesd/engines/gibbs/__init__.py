"""Metropolis steps on discrete parameters, between Hamiltonian trajectories of the continuous ones."""
