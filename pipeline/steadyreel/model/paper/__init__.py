"""Xu et al., "Deep Video Stabilization Using Adversarial Networks": the network and its training."""
