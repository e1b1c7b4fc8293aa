"""Batched environments: MuJoCo and Gymnasium behind one interface, and small exact tasks."""
